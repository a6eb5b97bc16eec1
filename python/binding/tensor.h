#ifndef PYTHON_BINDING_TENSOR_H_
#define PYTHON_BINDING_TENSOR_H_

#include <optional>
#include <utility>

#include "infini/graph.h"
#include "infini/ops/memory.h"
#include "python/binding/bindings.h"
#include "python/binding/capture.h"

namespace infini::ops::python {

// Python's `Tensor`. It always has a storage.
class PyTensor {
 public:
  explicit PyTensor(const Tensor& tensor) : tensor_(std::in_place, tensor) {}

  // A temporary, and each view of it, follows `graph.output` to its new memory.
  const OwnedTensor& get() const {
    if (tensor_->storage()->kind() == Storage::Kind::kPlaceholder)
      tensor_.emplace(FindKept(*tensor_));
    return *tensor_;
  }
  const OwnedTensor* operator->() const { return &get(); }

 private:
  mutable std::optional<OwnedTensor> tensor_;
};

inline py::object Wrap(const Tensor& tensor) {
  if (tensor.storage()->kind() == Storage::Kind::kPlaceholder)
    NoteTemporary(*tensor.storage());
  return py::cast(PyTensor(tensor));
}

bool IsPyTensor(py::handle object);

// Null unless `object` is one of ours.
const PyTensor* AsPyTensor(py::handle object);

void BindTensorViews(py::class_<PyTensor>& tensor);
void BindTensorArithmetic(py::class_<PyTensor>& tensor);
void BindTensorExport(py::class_<PyTensor>& tensor);

// Row-major copies, made by operators and so recorded like them.
OwnedTensor CopyOf(const Tensor& tensor, DataType dtype);
inline OwnedTensor CopyOf(const Tensor& tensor) {
  return CopyOf(tensor, tensor.dtype());
}

// A copy on another device. A capture records it, so each replay copies afresh.
OwnedTensor MoveTo(const Tensor& tensor, Device device);

// A row-major copy that is made at once, even during a capture.
OwnedTensor SnapshotOf(const Tensor& tensor, Device device);

}  // namespace infini::ops::python

#endif  // PYTHON_BINDING_TENSOR_H_
