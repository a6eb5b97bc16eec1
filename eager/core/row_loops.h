#ifndef EAGER_CORE_ROW_LOOPS_H_
#define EAGER_CORE_ROW_LOOPS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "eager/core/loop_nest.h"

namespace infini::ops {

// As ResolveAxis, but as in PyTorch a tensor of rank 0 has one axis to work on.
inline std::size_t ResolveDim(std::int64_t dim, std::size_t rank) {
  return ResolveAxis(dim, std::max<std::size_t>(rank, 1));
}

// The rows along `dim` of N tensors, whose other axes are those of the first.
template <std::size_t N>
struct RowLoops {
  using Nest = LoopNest<N>;

  RowLoops(const typename Nest::Tensors& tensors, std::int64_t dim) {
    const ShapeView shape = tensors[0]->shape();
    const std::size_t axis = ResolveDim(dim, shape.size());
    if (!shape.empty()) row = Nest::AxisOf(shape, axis, tensors);
    rows = Nest::Over(shape, tensors, axis);
  }

  typename Nest::Axis row = {1, {}};
  Nest rows;
};

}  // namespace infini::ops

#endif  // EAGER_CORE_ROW_LOOPS_H_
