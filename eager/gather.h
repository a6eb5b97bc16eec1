// gather, as kernels of every family see it.
#ifndef EAGER_GATHER_H_
#define EAGER_GATHER_H_

#include <cstddef>

#include "eager/loop_nest.h"
#include "eager/operators.h"
#include "eager/selection.h"

namespace infini::ops {

// Each element of `out` comes from the slice of `input` that its index names.
struct GatherLoops {
  explicit GatherLoops(const GatherArgs& args)
      : GatherLoops(*args.input, *args.index, args.dim, *args.out) {}

  LoopNest<3> nest;  // Over `out`, the first slice of `input`, and `index`.
  std::size_t slices = 1;
  std::ptrdiff_t slice_stride = 0;

 private:
  // `index` broadcasts to `out`.
  GatherLoops(const Tensor& input, const Tensor& index, std::int64_t dim,
              const Tensor& out) {
    if (input.ndim() > 0) {
      slices = input.size(dim);
      slice_stride = ByteStride(input, dim);
    }
    for (std::size_t axis = 0; axis < out.ndim(); ++axis) {
      auto loop =
          LoopNest<3>::AxisOf(out.shape(), axis, {&out, &input, &index});
      if (axis == ResolveAxis(dim, out.ndim())) loop.strides[1] = 0;
      nest.Append(loop);
    }
  }
};

}  // namespace infini::ops

#endif  // EAGER_GATHER_H_
