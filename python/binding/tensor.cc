// The `Tensor` class, and the functions that make one.
#include "python/binding/tensor.h"

#include <algorithm>

#include "infini/ops/instruction_set.h"
#include "infini/ops/quantization.h"
#include "python/binding/capture.h"
#include "python/binding/extents.h"
#include "python/binding/gil.h"
#include "python/binding/import.h"
#include "python/binding/operators.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

PyTypeObject* tensor_class = nullptr;

// Takes a dtype, a device or both, in either order.
py::object To(const py::object& self, const py::args& targets, py::object dtype,
              py::object device) {
  for (py::handle target : targets) {
    const bool is_name = py::isinstance<py::str>(target);
    const bool is_device =
        is_name
            ? !py::hasattr(py::type::of(FromDataType(DataType::kBool)), target)
            : py::hasattr(target, "index");
    (is_device ? device : dtype) = py::reinterpret_borrow<py::object>(target);
  }
  const Tensor& tensor = self.cast<const PyTensor&>().get();
  const bool converts = !dtype.is_none() && ToDataType(dtype) != tensor.dtype();
  if (device.is_none() || ToDevice(device) == tensor.device()) {
    return converts ? Wrap(CopyOf(tensor, ToDataType(dtype))) : self;
  }
  if (!converts && HasBlocks(tensor)) {
    const OwnedTensor blocks = ToBlocks(tensor);
    return Wrap(FromBlocks(blocks.data(), blocks.numel(), FormatOf(tensor),
                           Tensor::Shape(tensor.shape()), ToDevice(device)));
  }
  const OwnedTensor moved = MoveTo(tensor, ToDevice(device));
  return Wrap(converts ? CopyOf(moved, ToDataType(dtype)) : moved);
}

using Key = SmallVector<std::int64_t, 64>;

// Equal for two tensors exactly if one recording can serve both.
void AddLayout(const Tensor& tensor, Key& key) {
  key.push_back(static_cast<std::int64_t>(tensor.dtype()));
  key.push_back(
      static_cast<std::int64_t>(std::hash<Device>()(tensor.device())));
  key.push_back(static_cast<std::int64_t>(tensor.ndim()));
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
    key.push_back(static_cast<std::int64_t>(tensor.shape()[axis]));
    key.push_back(tensor.shape()[axis] > 1 ? tensor.strides()[axis] : 0);
  }
  if (tensor.storage()->constant()) {
    key.push_back(reinterpret_cast<std::int64_t>(tensor.storage()));
    key.push_back(static_cast<std::int64_t>(tensor.address()));
  }
}

py::bytes ToBytes(const Key& key) {
  return {reinterpret_cast<const char*>(key.data()),
          key.size() * sizeof(key[0])};
}

py::bytes LayoutKey(py::handle object) {
  Key key;
  AddLayout(ToTensor(object), key);
  return ToBytes(key);
}

// One key for a call whose arguments are different tensors of ours, and none a
// constant. None for any other call, and during a capture.
py::object KeyOfTensors(const py::tuple& arguments) {
  if (IsCapturing()) return py::none();
  Key key{reinterpret_cast<std::int64_t>(instruction_set().data())};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    PyObject* const* items = PySequence_Fast_ITEMS(arguments.ptr());
    const PyTensor* tensor = AsPyTensor(items[i]);
    if (tensor == nullptr || (*tensor)->storage()->constant() ||
        std::count(items, items + i, items[i]) > 0)
      return py::none();
    AddLayout(tensor->get(), key);
  }
  return ToBytes(key);
}

void BindFactories(py::module_& module) {
  module.def("is_tensor", &IsTensorLike, py::arg("object"));
  module.def(
      "snapshot",
      [](py::handle source, py::handle device) {
        return Wrap(SnapshotOf(ToTensor(source), ToDevice(device)));
      },
      py::arg("source"), py::arg("device"));
  module.def("layout_key", &LayoutKey, py::arg("tensor"));
  module.def("key_of_tensors", &KeyOfTensors);
  module.def(
      "as_tensor",
      [](const py::object& source) {
        return IsPyTensor(source) ? source : Wrap(ToTensor(source));
      },
      py::arg("source"));
  module.def(
      "empty",
      [](py::handle shape, py::handle dtype, py::handle device) {
        if (const auto capture = CaptureWithExtents())
          return Wrap(capture->NewTemporary(ToExtents(shape), ToDataType(dtype),
                                            ToDevice(device)));
        return Wrap(Empty(CurrentHandle(ToDevice(device)), ToShape(shape),
                          ToDataType(dtype), ToDevice(device)));
      },
      py::arg("shape"), py::arg("dtype"), py::arg("device"));
  // Unlike that of `empty`, its shape follows the call that writes it.
  module.def(
      "result", [](py::handle shape, py::handle dtype, py::handle device) {
        return Wrap(Empty(CurrentHandle(ToDevice(device)), ToShape(shape),
                          ToDataType(dtype), ToDevice(device)));
      });
  module.def(
      "constant",
      [](py::handle source) {
        Observe("constant", source);
        const OwnedTensor tensor = ToTensor(source);
        const Handle handle = ImmediateHandle(tensor, tensor.device());
        const GilRelease unlocked;
        return PyTensor(Constant(handle, tensor));
      },
      py::arg("source"),
      "An immutable copy, shared by eager calls and all graphs.\n\n"
      "A float matrix is packed as the `[N, K]` weight of `linear`. For `x @ "
      "w`, `constant(w.T).T` is fastest.");
}

}  // namespace

bool IsPyTensor(py::handle object) {
  return Py_TYPE(object.ptr()) == tensor_class;
}

const PyTensor* AsPyTensor(py::handle object) {
  return IsPyTensor(object) ? object.cast<const PyTensor*>() : nullptr;
}

OwnedTensor CopyOf(const Tensor& tensor, DataType dtype) {
  static const Operator& cast = FindOperator("cast");
  const Argument arguments[] = {&tensor, dtype, {}};
  return RunOperator(cast, arguments).front();
}

OwnedTensor MoveTo(const Tensor& tensor, Device device) {
  if (!IsCapturing()) return SnapshotOf(tensor, device);
  if (tensor.device() == Device() && !tensor.footprint().dense &&
      !tensor.opaque()) {
    // A GPU's graph cannot gather on the host: move all that lies in between.
    const auto size = static_cast<std::ptrdiff_t>(tensor.element_size());
    const std::ptrdiff_t first = tensor.footprint().begin / size;
    const Tensor span =
        tensor.Restride(Tensor::Shape{tensor.footprint().bytes() / size},
                        Tensor::Strides{1}, first);
    return CopyOf(MoveTo(span, device)
                      .Restride(tensor.shape(), tensor.strides(), -first));
  }
  static const Operator& copy = FindOperator("copy");
  const OwnedTensor source =
      tensor.footprint().dense ? OwnedTensor(tensor) : CopyOf(tensor);
  OwnedTensor target =
      Empty(CurrentHandle(device), Tensor::Shape(tensor.shape()),
            tensor.dtype(), device);
  const Argument arguments[] = {&source, false, &target};
  RunOperator(copy, arguments);
  return target;
}

OwnedTensor SnapshotOf(const Tensor& tensor, Device device) {
  // Between two GPUs, each has a stream of its own: go by way of the host.
  if (tensor.device() != Device() && device != Device() &&
      device != tensor.device())
    return SnapshotOf(SnapshotOf(tensor, Device()), device);
  const Handle handle =
      ImmediateHandle(tensor, device == Device() ? tensor.device() : device);
  const GilRelease unlocked;
  return Snapshot(handle, tensor, device);
}

void BindTensor(py::module_& module) {
  py::class_<PyTensor> tensor(
      module, "Tensor", py::is_final(),
      "An array on some device. Views share their memory, and keep it alive.");
  tensor_class = reinterpret_cast<PyTypeObject*>(tensor.ptr());
  tensor
      .def_property_readonly("shape",
                             [](const PyTensor& self) {
                               if (!self->opaque())
                                 return ToTuple(self->shape());
                               py::list shape;
                               for (const Extent& extent : ShapeOf(self.get()))
                                 shape.append(FromExtent(extent));
                               return py::tuple(shape);
                             })
      .def_property_readonly("ndim",
                             [](const PyTensor& self) { return self->ndim(); })
      .def_property_readonly(
          "dtype",
          [](const PyTensor& self) { return FromDataType(self->dtype()); })
      .def_property_readonly(
          "device", [](const PyTensor& self) { return self->device(); })
      .def_property_readonly("nbytes",
                             [](const PyTensor& self) {
                               RequireFixedShape(self.get(), "nbytes");
                               return self->numel() * self->element_size();
                             })
      .def_property_readonly(
          "is_constant",
          [](const PyTensor& self) { return self->storage()->constant(); })
      .def_property_readonly(
          "format",
          [](const PyTensor& self) {
            const WeightFormat format = FormatOf(self.get());
            return format == WeightFormat::kPlain ? "plain"
                                                  : FindFormat(format).name;
          },
          "`\"plain\"`, or the format of the quantised constant that it views.")
      .def("numel",
           [](const PyTensor& self) {
             RequireFixedShape(self.get(), "numel()");
             return self->numel();
           })
      .def(
          "stride",
          [](const PyTensor& self) {
            RequireFixedStrides(self.get());
            return ToTuple(self->strides());
          },
          "The strides, in elements.")
      .def("__len__",
           [](const PyTensor& self) {
             if (self->ndim() == 0)
               throw py::type_error("a tensor of rank 0 has no length");
             // ToInt throws for a named extent.
             return ToInt(FromExtent(ShapeOf(self.get())[0]));
           })
      .def("to", &To, py::arg("dtype") = py::none(),
           py::arg("device") = py::none(),
           "This tensor in another dtype or on another device; itself if "
           "nothing changes.")
      .def(
          "clone",
          [](const PyTensor& self) { return Wrap(CopyOf(self.get())); },
          "A row-major copy.");
  BindTensorViews(tensor);
  BindTensorArithmetic(tensor);
  BindTensorExport(tensor);
  BindFactories(module);
}

}  // namespace infini::ops::python
