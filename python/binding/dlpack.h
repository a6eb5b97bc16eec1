#ifndef PYTHON_BINDING_DLPACK_H_
#define PYTHON_BINDING_DLPACK_H_

#include "infini/ops/memory.h"
#include "python/binding/bindings.h"

namespace infini::ops::python {

// DLPack's number for CUDA's null stream.
inline constexpr std::int64_t kDlpackNullStream = 1;

// Takes an object with `__dlpack__`, or the capsule that it gave. Work on
// `stream`, or without it the current one, follows the producer's.
OwnedTensor ImportDlpack(py::handle producer, py::handle stream);

py::capsule ExportDlpack(const OwnedTensor& tensor, bool versioned,
                         bool is_copy);

// The value of `__dlpack_device__`.
py::tuple DlpackDevice(Device device);

}  // namespace infini::ops::python

#endif  // PYTHON_BINDING_DLPACK_H_
