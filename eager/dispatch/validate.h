// The checks that every operator shares.
#ifndef EAGER_DISPATCH_VALIDATE_H_
#define EAGER_DISPATCH_VALIDATE_H_

#include <cstddef>

#include "eager/core/call.h"

namespace infini::ops {

// Past any real memory. Below it, the kernels' offsets cannot overflow.
constexpr bool IsVast(std::ptrdiff_t distance) {
  constexpr std::ptrdiff_t kLargest = std::ptrdiff_t{1} << 56;
  return distance > kLargest || distance < -kLargest;
}

// Its size, or any stride, is vast. An empty tensor may have any layout.
bool Overflows(const Tensor& layout);

// Rejects a tensor that no call could use. `name` starts the message.
void ValidateTensor(const char* name, const Tensor& tensor);

// Throws unless a call's tensors are valid and (a copy aside) on one device,
// and those that it writes are writable and disjoint.
void ValidateTensors(const Call& call);

// The second half of that alone.
void ValidateWrites(const Call& call);

// Rejects a tensor that has no memory outside its graph.
void RequireNoPlaceholder(const char* name, const Tensor& tensor);

}  // namespace infini::ops

#endif  // EAGER_DISPATCH_VALIDATE_H_
