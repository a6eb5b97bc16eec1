// Rules about axes and shapes that views, checks and kernels share.
#ifndef EAGER_CORE_SHAPES_H_
#define EAGER_CORE_SHAPES_H_

#include <cstddef>
#include <cstdint>

#include "eager/core/throw.h"
#include "infini/ops/types.h"

namespace infini::ops {

using Shape = Tensor::Shape;
using ShapeView = Tensor::ShapeView;

// Counts a negative axis from the end, and throws if it is out of range.
inline std::size_t ResolveAxis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) {
    Throw(Error::Code::kOutOfRange, "dim ", axis, " is out of range for rank ",
          rank);
  }
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

inline Shape CheckedShape(Span<std::int64_t> sizes) {
  for (const std::int64_t size : sizes) {
    if (size < 0) ThrowInvalid("shape ", sizes, " has a negative extent");
  }
  return Shape(sizes);
}

inline bool BroadcastsTo(ShapeView from, ShapeView to) {
  if (from.size() > to.size()) return false;
  const std::size_t added = to.size() - from.size();
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1 && from[axis] != to[added + axis]) return false;
  }
  return true;
}

// The stride that `tensor` has along `axis` once broadcast to `rank` axes.
inline std::ptrdiff_t BroadcastStride(const Tensor& tensor, std::size_t rank,
                                      std::size_t axis) {
  if (axis + tensor.ndim() < rank) return 0;
  const std::size_t own = axis + tensor.ndim() - rank;
  return tensor.shape()[own] == 1 ? 0 : tensor.strides()[own];
}

inline std::ptrdiff_t ByteStride(const Tensor& tensor, std::ptrdiff_t axis) {
  return tensor.stride(axis) *
         static_cast<std::ptrdiff_t>(tensor.element_size());
}

}  // namespace infini::ops

#endif  // EAGER_CORE_SHAPES_H_
