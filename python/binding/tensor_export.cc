// Reading a `Tensor` from outside: NumPy, DLPack, Python numbers and text.
#include <pybind11/numpy.h>

#include <string>
#include <vector>

#include "infini/ops/error.h"
#include "infini/rt/gpu.h"
#include "python/binding/capture.h"
#include "python/binding/dlpack.h"
#include "python/binding/gil.h"
#include "python/binding/tensor.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

// A constant leaves as a copy: not every consumer respects "read-only".
OwnedTensor Readable(const PyTensor& self, Device device) {
  RequireReadable(CurrentHandle(self->device()), self.get());
  const bool copies = self->storage()->constant() || self->device() != device;
  return copies ? SnapshotOf(self.get(), device) : self.get();
}

// Has the consumer's stream wait for ours. It is numbered as DLPack does.
void OrderConsumer(const Tensor& tensor, py::handle stream) {
  const Device device = tensor.device();
  const std::int64_t number =
      stream.is_none() ? kDlpackNullStream : ToInt(stream);
  if (device == Device() || number == -1) return;
  void* current = CurrentStream(device);
  const rt::ScopedDevice scope(device);
  void* consumer =
      number == kDlpackNullStream ? nullptr : reinterpret_cast<void*>(number);
  const Storage* storages[] = {tensor.storage()};
  rt::Gpu& gpu = *rt::Gpu::Find();
  const bool is_captured = gpu.NoteUse({}, current);
  // The null stream cannot join a capture, and asking would invalidate it. So a
  // consumer that names no other is taken to be part of the capture.
  if (is_captured && consumer == nullptr) consumer = current;
  if (gpu.NoteUse(storages, consumer) && !is_captured) {
    // Nor can the consumer's capture wait for work outside it.
    Handle handle;
    handle.set_stream(current);
    const GilRelease unlocked;
    return Synchronize(handle);
  }
  gpu.OrderAfter(consumer, current);
}

py::array ToNumpy(const PyTensor& self) {
  const OwnedTensor tensor = Readable(self, Device());
  std::vector<py::ssize_t> byte_strides;
  for (std::ptrdiff_t stride : tensor.strides())
    byte_strides.push_back(stride *
                           static_cast<py::ssize_t>(tensor.element_size()));
  py::array array(
      NumpyType(tensor.dtype()),
      std::vector<py::ssize_t>(tensor.shape().begin(), tensor.shape().end()),
      byte_strides, tensor.data(), Wrap(tensor));
  if (tensor.numel() > 0 &&
      (!tensor.storage()->writable() || tensor.HasBroadcastDim()))
    array.attr("setflags")(py::arg("write") = false);
  return array;
}

void ObserveRead(const char* use, const PyTensor& self) {
  if (IsCapturing()) Observe(use, Wrap(self.get()));
}

py::array ToNumbers(const PyTensor& self) {
  ObserveRead("numbers", self);
  return ToNumpy(self);
}

// The array can be read, or written, at any later time.
py::array Export(const PyTensor& self) {
  ObserveRead("export", self);
  return ToNumpy(self);
}

py::object Item(const PyTensor& self) {
  if (self->numel() != 1) {
    throw py::value_error(
        "only a tensor of one element converts to a number; this has " +
        std::to_string(self->numel()));
  }
  return ToNumbers(self).attr("item")();
}

// The array API asks only for the tensor's own device and the host.
Device DestinationOf(const Tensor& tensor, py::handle dl_device) {
  if (dl_device.is_none()) return tensor.device();
  const py::tuple wanted(py::reinterpret_borrow<py::object>(dl_device));
  for (const Device device : {tensor.device(), Device()}) {
    if (wanted.equal(DlpackDevice(device))) return device;
  }
  throw py::buffer_error("the tensor is on another device; move it with `to`");
}

py::capsule ToCapsule(const PyTensor& self, py::handle stream,
                      py::handle max_version, py::handle dl_device,
                      py::handle copy) {
  const Device device = DestinationOf(self.get(), dl_device);
  const bool moves = device != self->device();
  const bool is_constant = self->storage()->constant();
  if (is_constant && copy.ptr() == Py_False)
    throw py::buffer_error("a constant can only be exported as a copy");
  if (moves && copy.ptr() == Py_False)
    throw py::buffer_error(
        "a tensor on a GPU can only reach the host as a copy");
  if (moves && !stream.is_none())
    throw py::value_error("stream must be None for an export to the host");
  ObserveRead("export", self);
  const OwnedTensor readable = Readable(self, device);
  const bool is_copy = is_constant || moves;
  const bool snapshots = copy.ptr() == Py_True && !is_copy;
  const bool versioned =
      !max_version.is_none() && ToInt(max_version[py::int_(0)]) >= 1;
  const OwnedTensor exported =
      snapshots ? SnapshotOf(readable, device) : readable;
  OrderConsumer(exported, stream);
  return ExportDlpack(exported, versioned, snapshots || is_copy);
}

std::string Describe(const PyTensor& self) {
  ObserveRead("text", self);
  const std::string layout =
      "dtype=" + std::string(rt::kDataTypeToDesc.at(self->dtype())) +
      ", device='" + std::string(py::str(py::cast(self->device()))) + "')";
  try {
    const py::object to_text =
        py::module_::import("numpy").attr("array2string");
    return "Tensor(" +
           to_text(ToNumpy(self), py::arg("separator") = ", ",
                   py::arg("prefix") = "Tensor(")
               .cast<std::string>() +
           ", " + layout;
  } catch (const Error& error) {
    if (error.code() == Error::Code::kOutOfRange) throw;  // A kernel's report.

    return "Tensor(<not computed yet>, shape=" +
           std::string(py::repr(ToTuple(self->shape()))) + ", " + layout;
  }
}

}  // namespace

void BindTensorExport(py::class_<PyTensor>& tensor) {
  tensor
      .def("numpy", &Export,
           "A NumPy array on the same memory. For a constant, or from a GPU, a "
           "copy.")
      .def(
          "__array__",
          [](const PyTensor& self, py::handle dtype, py::handle copy) {
            if (copy.ptr() == Py_False &&
                (self->storage()->constant() || self->device() != Device())) {
              throw py::value_error(
                  "a constant, or a tensor on a GPU, can only become an array "
                  "as a copy");
            }
            return py::module_::import("numpy").attr("array")(
                Export(self), dtype, py::arg("copy") = copy);
          },
          py::arg("dtype") = py::none(), py::arg("copy") = py::none())
      .def("item", &Item, "The only element, as a Python number.")
      .def(
          "tolist",
          [](const PyTensor& self) { return ToNumbers(self).attr("tolist")(); },
          "The elements, as nested lists.")
      .def(
          "__iter__",
          [](const PyTensor& self) {
            if (self->ndim() == 0)
              throw py::type_error("a tensor of rank 0 cannot be iterated");
            const py::object rows = Wrap(self.get());
            py::len(rows);  // Throws for a named extent, or the loop would end
                            // at its example.
            return py::reinterpret_steal<py::object>(PySeqIter_New(rows.ptr()));
          })
      .def("__bool__",
           [](const PyTensor& self) { return py::bool_(Item(self)); })
      .def("__int__", [](const PyTensor& self) { return py::int_(Item(self)); })
      .def("__float__",
           [](const PyTensor& self) { return py::float_(Item(self)); })
      .def("__repr__", &Describe)
      .def(
          "data_ptr",
          [](const PyTensor& self) {
            ObserveRead("address", self);
            RequireReadable(CurrentHandle(self->device()), self.get());
            if (self->storage()->constant())
              throw py::value_error("a constant has no data pointer; clone it");
            return self->address();
          },
          "The address of the first element.")
      .def("__dlpack__", &ToCapsule, py::kw_only(),
           py::arg("stream") = py::none(), py::arg("max_version") = py::none(),
           py::arg("dl_device") = py::none(), py::arg("copy") = py::none())
      .def("__dlpack_device__",
           [](const PyTensor& self) { return DlpackDevice(self->device()); });
}

}  // namespace infini::ops::python
