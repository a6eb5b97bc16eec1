// Tensors that own their memory.
#ifndef INFINI_OPS_MEMORY_H_
#define INFINI_OPS_MEMORY_H_

#include <memory>

#include "infini/ops/types.h"

namespace infini::ops {

// A tensor that keeps its storage, if it has one, alive. Copies share it.
class OwnedTensor : public Tensor {
 public:
  explicit OwnedTensor(const Tensor& view)
      : Tensor(view),
        owner_(view.storage() ? view.storage()->shared_from_this() : nullptr) {}

 private:
  std::shared_ptr<const Storage> owner_;
};

// 0 for a back end that is not built, or has no hardware here.
INFINI_OPS_API int DeviceCount(Device::Type type);

// A row-major tensor with arbitrary contents.
INFINI_OPS_API OwnedTensor Allocate(const Tensor::Shape& shape, DataType dtype,
                                    Device device = {});

// As Allocate, but while `handle` is capturing it makes a temporary: a tensor
// that lives in the graph's arena and cannot be read from outside.
INFINI_OPS_API OwnedTensor Empty(const Handle& handle,
                                 const Tensor::Shape& shape, DataType dtype,
                                 Device device = {});

// An immutable copy of `source`, made at once even during a capture. A float
// matrix is packed for use as the `[N, K]` weight of a linear layer. A whole
// quantised constant gives itself.
INFINI_OPS_API OwnedTensor Constant(const Handle& handle, const Tensor& source);

// A row-major copy of `source` on `device`, made at once even during a capture.
// Between devices, it has arrived when this returns.
INFINI_OPS_API OwnedTensor Snapshot(const Handle& handle, const Tensor& source,
                                    Device device);

// Throws unless the contents of `tensor` can be read now: it is not a
// temporary, and the capture on `handle`, if any, has not written it.
INFINI_OPS_API void RequireReadable(const Handle& handle, const Tensor& tensor);

// Waits for the work on the handle's stream. An error while that is capturing.
// Reports an index out of range that a GPU's kernel met there.
INFINI_OPS_API void Synchronize(const Handle& handle);

}  // namespace infini::ops

#endif  // INFINI_OPS_MEMORY_H_
