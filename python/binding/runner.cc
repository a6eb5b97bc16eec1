// A graph with named inputs. `infini.ops.Graph` builds `run` on it.
#include "infini/runner.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <optional>
#include <utility>
#include <vector>

#include "python/binding/capture.h"
#include "python/binding/gil.h"
#include "python/binding/import.h"
#include "python/binding/tensor.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

py::list Describe(const std::vector<Port>& ports) {
  py::list described;
  for (const Port& port : ports) {
    py::list shape;
    for (const Port::Axis& axis : port.axes)
      shape.append(axis.extent.empty() ? py::cast(axis.size)
                                       : py::cast(axis.expression));
    described.append(py::make_tuple(port.name, py::tuple(shape),
                                    FromDataType(port.dtype), port.device,
                                    py::tuple(py::cast(port.guards))));
  }
  return described;
}

// A list or a tuple of tensors or None. It must not change while this lives.
class TensorList {
 public:
  TensorList(py::handle sequence, py::handle stream) {
    if (!PyList_Check(sequence.ptr()) && !PyTuple_Check(sequence.ptr()))
      throw py::type_error("tensors must come in a list or a tuple");
    const Span<PyObject*> objects(PySequence_Fast_ITEMS(sequence.ptr()),
                                  PySequence_Fast_GET_SIZE(sequence.ptr()));
    for (py::handle object : objects) {
      if (object.is_none()) {
        pointers_.push_back(nullptr);
      } else if (IsPyTensor(object)) {
        pointers_.push_back(&AsPyTensor(object)->get());
      } else {
        if (imports_.empty()) imports_.reserve(objects.size());
        pointers_.push_back(&imports_.emplace_back(ToTensor(object, stream)));
      }
    }
  }

  Span<const Tensor*> get() const { return pointers_; }

 private:
  SmallVector<const Tensor*, 32> pointers_;
  std::vector<OwnedTensor> imports_;
};

py::list Run(const Runner& runner, py::handle inputs, py::handle stream) {
  const TensorList tensors(inputs, py::handle());
  const Handle handle = CurrentHandle(runner.device(), stream);
  std::optional<GilRelease> unlocked(std::in_place);
  const std::vector<OwnedTensor> results = runner.Run(handle, tensors.get());
  unlocked.reset();
  py::list wrapped(results.size());
  for (std::size_t i = 0; i < results.size(); ++i)
    wrapped[i] = Wrap(results[i]);
  return wrapped;
}

// `graph.run` for inputs that need no conversion, or else None. Matching them
// up in Python would cost more than a small graph's run.
py::object RunByName(const Runner& runner, const py::tuple& by_position,
                     const py::dict& by_name, py::handle stream) {
  const std::vector<Port>& ports = runner.inputs();
  if (by_position.size() + by_name.size() != ports.size()) return py::none();
  py::list inputs(ports.size());
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const py::handle value =
        i < by_position.size()
            ? PyTuple_GET_ITEM(by_position.ptr(), i)
            : PyDict_GetItem(by_name.ptr(), py::str(ports[i].name).ptr());
    const bool is_ready =
        value &&
        (IsPyTensor(value)
             ? AsPyTensor(value)->get().device() == ports[i].device
             : py::isinstance<py::array>(value) && ports[i].device == Device());
    if (!is_ready) return py::none();
    inputs[i] = value;
  }
  const py::list results = Run(runner, inputs, stream);
  py::dict named;
  for (std::size_t i = 0; i < results.size(); ++i)
    named[py::str(runner.outputs()[i].name)] = results[i];
  return named;
}

void RunInto(const Runner& runner, const py::list& inputs,
             const py::list& outputs, py::handle stream) {
  const TensorList from(inputs, py::handle());
  const TensorList to(outputs, stream);
  const Handle handle = CurrentHandle(runner.device(), stream);
  const GilRelease unlocked;
  runner.RunInto(handle, from.get(), to.get());
}

GraphProfile Profile(const Runner& runner, const py::list& inputs,
                     std::size_t runs, py::handle stream) {
  const TensorList tensors(inputs, py::handle());
  std::vector<Tensor> views;
  for (const Tensor* tensor : tensors.get()) views.push_back(*tensor);
  const Handle handle = CurrentHandle(runner.device(), stream);
  const GilRelease unlocked;
  return runner.Profile(handle, views, runs);
}

}  // namespace

void BindRunner(py::module_& module) {
  using Unlocked = py::call_guard<GilRelease>;
  py::class_<Runner>(module, "Runner")
      .def(py::init([](const Graph& graph, const GraphOptions& options,
                       const decltype(RunnerOptions::buckets)& buckets,
                       std::size_t max_execs, bool returns_views) {
        const GilRelease unlocked;
        return Runner(graph, {options, buckets, max_execs, returns_views});
      }))
      .def("inputs", [](const Runner& self) { return Describe(self.inputs()); })
      .def("outputs",
           [](const Runner& self) { return Describe(self.outputs()); })
      .def("states", [](const Runner& self) { return Describe(self.states()); })
      .def("written_inputs",
           [](const Runner& self) {
             std::vector<std::string> names;
             for (const Port& input : self.inputs()) {
               if (input.written) names.push_back(input.name);
             }
             return names;
           })
      .def("guards", &Runner::guards)
      .def("recording", &Runner::graph, Unlocked())
      .def("call", &Run)
      .def("run_by_name", &RunByName)
      .def("run_into", &RunInto)
      .def("profile", &Profile)
      .def("obstacle_to_batching", &Runner::obstacle_to_batching)
      .def("captured_sizes",
           [](const Runner& self) {
             Sizes sizes;
             for (const Port& input : self.inputs()) {
               for (const Port::Axis& axis : input.axes) {
                 if (!axis.extent.empty()) sizes[axis.extent] = axis.size;
               }
             }
             return sizes;
           })
      .def("is_pure", &Runner::is_pure)
      .def("may_fail", &Runner::may_fail)
      .def("prepare", &Runner::Prepare, Unlocked())
      .def("arena_bytes_for", &Runner::ArenaBytesFor, Unlocked())
      .def("output_shapes",
           [](const Runner& self, const Sizes& sizes) {
             py::list shapes;
             for (const Tensor::Shape& shape : self.OutputShapesFor(sizes))
               shapes.append(ToTuple<std::size_t>(shape));
             return shapes;
           })
      .def("explain", &Runner::Explain, Unlocked(), py::arg("sizes") = Sizes())
      .def("to_dot", &Runner::ToDot, Unlocked(), py::arg("sizes") = Sizes())
      .def("state",
           [](const Runner& self, const std::string& name) {
             const GilRelease unlocked;
             return PyTensor(self.State(name));
           })
      .def("bind_state",
           [](const Runner& self, const std::string& name, py::handle state) {
             const OwnedTensor tensor = ToTensor(state);
             const GilRelease unlocked;
             self.BindState(name, tensor);
           })
      .def("reset_states",
           [](const Runner& self, py::handle stream) {
             const Handle handle = CurrentHandle(self.device(), stream);
             const GilRelease unlocked;
             self.ResetStates(handle);
           })
      .def("counts", [](const Runner& self) {
        const GilRelease unlocked;
        const RunnerCounts counts = self.counts();
        return std::tuple(counts.hits, counts.misses, counts.evictions,
                          counts.execs, counts.arena_bytes, counts.rows,
                          counts.filler_rows);
      });
}

}  // namespace infini::ops::python
