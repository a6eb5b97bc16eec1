// Other libraries' tensors as ours, without a copy.
#ifndef PYTHON_BINDING_IMPORT_H_
#define PYTHON_BINDING_IMPORT_H_

#include <optional>

#include "infini/ops/memory.h"
#include "python/binding/bindings.h"

namespace infini::ops::python {

// Ours, a NumPy array, an object with torch's attributes, or a DLPack producer.
bool IsTensorLike(py::handle object);

// The result keeps the memory alive, and may be dropped on any thread. `stream`
// is where it will be used, if that is not the current stream.
OwnedTensor ToTensor(py::handle object, py::handle stream = py::handle());

// Far cheaper, since it keeps nothing alive. Nothing unless `object` is a
// writable NumPy array: only a storage can say that memory is read-only.
std::optional<Tensor> ViewWritableArray(py::handle object);

// Views `layout`'s memory, for which it holds a reference to `owner`.
OwnedTensor Borrow(const Tensor& layout, bool writable, py::object owner);

}  // namespace infini::ops::python

#endif  // PYTHON_BINDING_IMPORT_H_
