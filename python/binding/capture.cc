// Captures and execs. `infini.ops` builds `capture` and `compile` on them.
#include "python/binding/capture.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "infini/graph.h"
#include "python/binding/extents.h"

#include "python/binding/gil.h"
#include "python/binding/import.h"
#include "python/binding/tensor.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

// Also notes what Python code takes from the recording, which no replay redoes.
struct PyCapture : Capture {
  // On all threads. Mostly 0, which spares an eager call the search.
  static inline std::atomic<int> open_count = 0;

  PyCapture() { ++open_count; }
  ~PyCapture() { Close(); }
  void Close() { open_count -= std::exchange(is_open, false) ? 1 : 0; }

  bool is_open = true;
  py::object observer;
  py::object task;  // The frame of its outermost coroutine, if it began in one.
  std::vector<std::weak_ptr<const Storage>> temporaries;
  bool has_extents = false;
};

// At most one for each task. Weak, so that one that is dropped while open ends.
thread_local std::vector<std::weak_ptr<Capture>> thread_captures;

// Found on the stack, so that it does not depend on the event loop's library.
py::object CurrentTask() {
  py::object task;
  auto frame = py::reinterpret_borrow<py::object>(
      reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (frame) {
    auto* current = reinterpret_cast<PyFrameObject*>(frame.ptr());
    PyCodeObject* code = PyFrame_GetCode(current);
    if ((code->co_flags & (CO_COROUTINE | CO_ASYNC_GENERATOR)) != 0)
      task = frame;
    Py_DECREF(code);
    frame = py::reinterpret_steal<py::object>(
        reinterpret_cast<PyObject*>(PyFrame_GetBack(current)));
  }
  return task;
}

std::shared_ptr<PyCapture> OpenCapture() {
  if (PyCapture::open_count == 0) return nullptr;
  // By index: to look at the stack may run finalizers, which may end a capture.
  for (std::size_t i = 0; i < thread_captures.size(); ++i) {
    auto capture =
        std::static_pointer_cast<PyCapture>(thread_captures[i].lock());
    if (capture && (!capture->task || capture->task.is(CurrentTask())))
      return capture;
  }
  return nullptr;
}

std::shared_ptr<PyCapture> Begin(py::object observer) {
  if (OpenCapture())
    throw py::value_error(
        "this thread is already capturing; end that capture first");
  auto capture = std::make_shared<PyCapture>();
  capture->observer = std::move(observer);
  capture->task = CurrentTask();
  std::erase_if(thread_captures, std::mem_fn(&std::weak_ptr<Capture>::expired));
  thread_captures.push_back(capture);
  return capture;
}

void Leave(const std::shared_ptr<PyCapture>& capture) {
  if (std::erase_if(thread_captures, [&](const auto& one) {
        return one.lock() == capture;
      }) == 0)
    throw py::value_error("a capture must end on the thread that began it");
  capture->observer = capture->task = py::object();
  capture->Close();
}

bool HasWritten(const PyCapture& capture, py::handle object) {
  const OwnedTensor tensor = ToTensor(object);
  try {
    RequireReadable(capture.handle(), tensor);
    return false;
  } catch (const Error&) {
    return true;
  }
}

bool HasLiveTemporaries(const PyCapture& capture) {
  return !std::ranges::all_of(capture.temporaries,
                              &std::weak_ptr<const Storage>::expired);
}

SizeGuard::Relation ToRelation(std::string_view sign) {
  constexpr std::string_view kSigns[] = {"==", "!=", ">=", ">", "<=", "<"};
  const auto* found = std::ranges::find(kSigns, sign);
  if (found == std::end(kSigns))
    throw py::value_error("the relation is '" + std::string(sign) +
                          "', but must be ==, !=, >=, >, <= or <");
  return static_cast<SizeGuard::Relation>(found - kSigns);
}

void Wait(py::handle stream) {
  // Without a stream: the current one of each device.
  std::vector<Handle> handles = {CurrentHandle(Device(), stream)};
  const bool torch_is_loaded =
      PyDict_GetItemString(PyImport_GetModuleDict(), "torch") != nullptr;
  for (int index = 0;
       stream.is_none() && torch_is_loaded && index < DeviceCount(CudaType());
       ++index) {
    handles.push_back(CurrentHandle({CudaType(), index}));
  }
  const GilRelease unlocked;
  for (const Handle& handle : handles) Synchronize(handle);
}

}  // namespace

void* CurrentStream(Device device) {
  if (device.type() != CudaType()) return nullptr;
  static PyObject* stream_of_device = nullptr;
  if (stream_of_device == nullptr) {
    const py::handle torch =
        PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    if (!torch || !py::bool_(torch.attr("cuda").attr("is_initialized")()))
      return nullptr;
    // The public call builds a Stream object, which costs more than a launch.
    stream_of_device =
        py::object(torch.attr("_C").attr("_cuda_getCurrentRawStream"))
            .release()
            .ptr();
  }
  return PyLong_AsVoidPtr(py::handle(stream_of_device)(device.index()).ptr());
}

Handle CurrentHandle(Device device, py::handle stream) {
  if (const auto capture = OpenCapture()) return capture->handle();
  Handle handle;
  if (stream && !stream.is_none()) {
    handle.set_stream(PyLong_AsVoidPtr(stream.ptr()));
    if (PyErr_Occurred() != nullptr) {
      PyErr_Clear();
      throw py::type_error("stream must be an integer address or None, not " +
                           TypeName(stream));
    }
  } else {
    handle.set_stream(CurrentStream(device));
  }
  return handle;
}

Handle ImmediateHandle(const Tensor& source, Device device) {
  RequireReadable(CurrentHandle(device), source);
  Handle handle;
  handle.set_stream(CurrentStream(device));
  return handle;
}

bool IsCapturing() { return OpenCapture() != nullptr; }

std::shared_ptr<Capture> CaptureWithExtents() {
  const auto capture = OpenCapture();
  return capture && capture->has_extents ? capture : nullptr;
}

CaptureSuspension::CaptureSuspension()
    : captures_(std::exchange(thread_captures, {})) {}

CaptureSuspension::~CaptureSuspension() {
  thread_captures = std::move(captures_);
}

void InvalidateCapture(std::string_view reason) {
  if (const auto capture = OpenCapture()) capture->Invalidate(reason);
}

void Observe(const char* use, py::handle object) {
  const auto capture = OpenCapture();
  if (!capture || !capture->observer) return;
  // Meanwhile there is none, so that it is not told of its own reads.
  py::object observer = std::move(capture->observer);
  const auto result = py::reinterpret_steal<py::object>(
      PyObject_CallFunction(observer.ptr(), "sO", use, object.ptr()));
  capture->observer = std::move(observer);
  if (!result) throw py::error_already_set();
}

void NoteTemporary(const Storage& storage) {
  if (const auto capture = OpenCapture())
    capture->temporaries.push_back(storage.weak_from_this());
}

void BindGraph(py::module_& module) {
  using Unlocked = py::call_guard<GilRelease>;
  module.def("is_capturing", &IsCapturing,
             "Whether this thread's or task's calls are being recorded.");
  module.def("observe", &Observe);
  module.def(
      "synchronize", &Wait, py::arg("stream") = py::none(),
      "Waits for the work on a stream, and raises what its kernels reported.");

  py::class_<Graph>(module, "Recording")
      .def("operators", &Graph::operators)
      .def("add_case", &Graph::AddCase);

  py::class_<PyCapture, std::shared_ptr<PyCapture>>(module, "Capture")
      .def(py::init(&Begin))
      .def("keep",
           [](PyCapture& self, py::handle tensor) {
             return Wrap(self.Keep(ToTensor(tensor)));
           })
      .def("add_input_like",
           [](PyCapture& self, std::string_view name, py::handle like) {
             return Wrap(self.AddInputLike(name, ToTensor(like)));
           })
      .def(
          "name_extent",
          [](PyCapture& self, std::string_view name,
             const std::vector<std::size_t>& examples, std::int64_t min,
             std::int64_t max, std::int64_t multiple_of) {
            Extent extent =
                self.NameExtent(name, examples, {min, max, multiple_of});
            self.has_extents = true;
            return extent;
          },
          py::arg("name"), py::arg("examples"), py::arg("min") = 0,
          py::arg("max") = INT64_MAX, py::arg("multiple_of") = 1)
      .def("require",
           [](PyCapture& self, py::handle left, std::string_view relation,
              py::handle right) {
             self.Require(
                 {ToExtent(left), ToRelation(relation), ToExtent(right)});
           })
      .def("add_input",
           [](PyCapture& self, std::string_view name, py::handle shape,
              py::handle dtype, py::handle device, py::handle filler) {
             return Wrap(self.AddInput(
                 name, ToExtents(shape), ToDataType(dtype), ToDevice(device),
                 filler.is_none() ? std::nullopt
                                  : std::optional(ToScalar(filler))));
           })
      .def("add_output",
           [](PyCapture& self, py::handle tensor, std::string_view name) {
             self.AddOutput(ToTensor(tensor), name);
           })
      .def("add_state",
           [](PyCapture& self, std::string_view name, py::handle shape,
              py::handle dtype, py::handle device) {
             return Wrap(self.AddState(name, ToExtents(shape),
                                       ToDataType(dtype), ToDevice(device)));
           })
      .def("set_initial_value",
           [](PyCapture& self, std::string_view name, py::handle value) {
             self.SetInitialValue(name, ToTensor(value));
           })
      .def("has_written", &HasWritten)
      .def("has_live_temporaries", &HasLiveTemporaries)
      .def("leave", &Leave)
      .def("end", &Capture::End, Unlocked());

  module.def(
      "graph_passes", &GraphPasses,
      "The names of the optimising passes, in the order in which they run.");
  py::class_<GraphOptions>(module, "GraphOptions")
      .def(py::init<>())
      .def_readwrite("optimize", &GraphOptions::optimize)
      .def("disable", &GraphOptions::Disable);

  py::class_<GraphProfile>(module, "GraphProfile")
      .def("to_table", &GraphProfile::ToTable)
      .def("to_trace", &GraphProfile::ToTrace)
      .def("steps", [](const GraphProfile& self) {
        py::list steps;
        for (const GraphProfile::Step& step : self.steps)
          steps.append(py::make_tuple(step.name, step.writes, step.seconds()));
        return steps;
      });

  py::class_<GraphExec>(module, "GraphExec")
      .def(py::init([](const Graph& graph, const GraphOptions& options) {
        const GilRelease unlocked;
        return GraphExec(graph, options);
      }))
      .def("explain", &GraphExec::Explain, Unlocked())
      .def("to_dot", &GraphExec::ToDot, Unlocked())
      .def("profile",
           [](GraphExec& self, std::size_t runs, py::handle stream) {
             const Handle handle = CurrentHandle(self.device(), stream);
             const GilRelease unlocked;
             return self.Profile(handle, runs);
           })
      .def("arena_bytes", &GraphExec::arena_bytes, Unlocked())
      .def("launch",
           [](GraphExec& self, py::handle stream) {
             const Handle handle = CurrentHandle(self.device(), stream);
             const GilRelease unlocked;
             self.Launch(handle);
           })
      .def("rebind",
           [](GraphExec& self, py::handle recorded, py::handle replacement) {
             const OwnedTensor key = ToTensor(recorded);
             const OwnedTensor value = ToTensor(replacement);
             const GilRelease unlocked;
             self.Rebind(key, value);
           });
}

}  // namespace infini::ops::python
