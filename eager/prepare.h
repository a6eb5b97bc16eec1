#ifndef EAGER_PREPARE_H_
#define EAGER_PREPARE_H_

#include "eager/call.h"
#include "eager/kernel.h"

namespace infini::ops {

// Turns a checked call into steps. An input that the operator's own kernel
// could not read (it overlaps a result, or is packed) is first copied to the
// workspace. So the tensors' addresses matter only in how they overlap.
void Prepare(const Call& call, Kernel& kernel);

// What a launch passes for `tensor`, which is no placeholder.
inline std::byte* PointerOf(const Tensor& tensor) {
  const void* data = tensor.opaque() ? tensor.storage()->base() : tensor.data();
  return static_cast<std::byte*>(const_cast<void*>(data));
}

}  // namespace infini::ops

#endif  // EAGER_PREPARE_H_
