#ifndef CAPI_STRIDES_H_
#define CAPI_STRIDES_H_

#include <algorithm>
#include <cstddef>

#include "eager/dispatch/validate.h"

namespace infini::ops {

// Both C interfaces allow any stride that is never taken, and any extents
// beside a 0. This zeroes the strides that would then overflow.
inline Tensor::Strides TameStrides(const Tensor::Shape& shape,
                                   Tensor::Strides strides) {
  const bool is_empty = std::ranges::count(shape, 0U) > 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::ptrdiff_t reach = 0;
    if ((is_empty || shape[axis] == 1) &&
        (__builtin_mul_overflow(strides[axis], shape[axis], &reach) ||
         IsVast(reach) || IsVast(strides[axis])))
      strides[axis] = 0;
  }
  return strides;
}

}  // namespace infini::ops

#endif  // CAPI_STRIDES_H_
