#include "python/binding/import.h"

#include <pybind11/numpy.h>

#include <memory>
#include <utility>

#include "infini/ops/error.h"
#include "python/binding/capture.h"
#include "python/binding/dlpack.h"
#include "python/binding/tensor.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

class PythonStorage final : public Storage {
 public:
  PythonStorage(const Tensor& layout, bool writable, py::object owner)
      : Storage(writable ? Kind::kWritable : Kind::kReadOnly,
                reinterpret_cast<void*>(layout.address() +
                                        layout.footprint().begin),
                layout.footprint().bytes()),
        owner_(owner.release().ptr()) {}

  ~PythonStorage() override {
    if (Py_IsInitialized() == 0) return;
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(owner_);
    PyGILState_Release(state);
  }

 private:
  PyObject* owner_;
};

DataType DataTypeOf(const py::dtype& dtype) {
  // By the logarithm of the size, the enum runs 8, 16, 32 and 64 bits.
  const auto sized = [&](DataType smallest) {
    return static_cast<DataType>(static_cast<int>(smallest) +
                                 __builtin_ctzll(dtype.itemsize()));
  };
  if (dtype.byteorder() != '>') {
    if (dtype.char_() == 'f') return DataType::kFloat32;
    if (dtype.char_() == 'd') return DataType::kFloat64;
    if (dtype.char_() == 'e') return DataType::kFloat16;
    if (dtype.kind() == 'i') return sized(DataType::kInt8);
    if (dtype.kind() == 'u') return sized(DataType::kUInt8);
  }
  return ToDataType(dtype);
}

Tensor LayoutOf(const py::array& array) {
  const DataType dtype = DataTypeOf(array.dtype());
  const auto size = static_cast<py::ssize_t>(rt::kDataTypeToSize.at(dtype));
  const auto rank = static_cast<std::size_t>(array.ndim());
  Tensor::Strides strides(Span<py::ssize_t>(array.strides(), rank));
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if ((strides[axis] & (size - 1)) != 0 && array.shape()[axis] > 1) {
      throw Error(Error::Code::kNotSupported,
                  "the array's strides are not whole elements; copy it");
    }
    strides[axis] >>= __builtin_ctzll(size);
  }
  return {const_cast<void*>(array.data()),
          Span<py::ssize_t>(array.shape(), rank), dtype, Device(), strides};
}

OwnedTensor ImportByAttributes(py::handle object) {
  // Torch can negate lazily, and then the memory holds the other sign.
  if (py::hasattr(object, "is_neg") && py::bool_(object.attr("is_neg")())) {
    throw Error(Error::Code::kNotSupported,
                "the tensor is lazily negated; call resolve_neg() on it");
  }
  const Tensor layout(
      reinterpret_cast<void*>(object.attr("data_ptr")().cast<std::uintptr_t>()),
      ToShape(object.attr("shape")), ToDataType(object.attr("dtype")),
      ToDevice(object.attr("device")), ToDims(object.attr("stride")()));
  // A torch tensor can be pointed at other memory, which frees what it had.
  const bool has_storage = py::hasattr(object, "untyped_storage");
  return Borrow(layout, true,
                has_storage
                    ? py::make_tuple(object, object.attr("untyped_storage")())
                    : py::reinterpret_borrow<py::object>(object));
}

}  // namespace

bool IsTensorLike(py::handle object) {
  if (IsPyTensor(object) || py::isinstance<py::array>(object)) return true;
  return !PyType_Check(object.ptr()) &&
         (py::hasattr(object, "data_ptr") || py::hasattr(object, "__dlpack__"));
}

OwnedTensor ToTensor(py::handle object, py::handle stream) {
  if (const PyTensor* ours = AsPyTensor(object)) return ours->get();
  if (py::isinstance<py::array>(object)) {
    Observe("import", object);
    const auto array = py::reinterpret_borrow<py::array>(object);
    return Borrow(LayoutOf(array), array.writeable(), array);
  }
  if (py::hasattr(object, "data_ptr")) return ImportByAttributes(object);
  if (py::hasattr(object, "__dlpack__") || PyCapsule_CheckExact(object.ptr()))
    return ImportDlpack(object, stream);
  throw py::type_error("expected a tensor, not " + TypeName(object));
}

std::optional<Tensor> ViewWritableArray(py::handle object) {
  if (!py::isinstance<py::array>(object)) return std::nullopt;
  const auto array = py::reinterpret_borrow<py::array>(object);
  if (!array.writeable()) return std::nullopt;
  return LayoutOf(array);
}

OwnedTensor Borrow(const Tensor& layout, bool writable, py::object owner) {
  const auto storage =
      std::make_shared<PythonStorage>(layout, writable, std::move(owner));
  return OwnedTensor(Tensor(const_cast<void*>(layout.data()), layout.shape(),
                            layout.dtype(), layout.device(), layout.strides(),
                            storage.get()));
}

}  // namespace infini::ops::python
