// gather and index_select, as kernels of every back end see them.
#ifndef EAGER_OPS_GATHER_H_
#define EAGER_OPS_GATHER_H_

#include <cstddef>
#include <cstdint>

#include "eager/core/loop_nest.h"
#include "eager/ops/operators.h"
#include "infini/ops/views.h"

namespace infini::ops {

// Calls `visit` with an unsigned integer as wide as `tensor`'s elements, and
// its dtype. Those move any element unchanged.
template <typename Visitor>
void VisitBits(const Tensor& tensor, const Visitor& visit) {
  switch (tensor.element_size()) {
    case 1:
      return visit(std::uint8_t{}, DataType::kUInt8);
    case 2:
      return visit(std::uint16_t{}, DataType::kUInt16);
    case 4:
      return visit(std::uint32_t{}, DataType::kUInt32);
    default:
      return visit(std::uint64_t{}, DataType::kUInt64);
  }
}

// Each element of `out` comes from the slice of `input` that its index names.
struct GatherLoops {
  explicit GatherLoops(const GatherArgs& args)
      : GatherLoops(*args.input, *args.index, args.dim, *args.out) {}
  explicit GatherLoops(const IndexSelectArgs& args)
      : GatherLoops(*args.input, IndexAlongItsAxis(args), args.dim, *args.out) {
  }

  LoopNest<3> nest;  // Over `out`, the first slice of `input`, and `index`.
  std::size_t slices = 1;
  std::ptrdiff_t slice_stride = 0;

 private:
  static Tensor IndexAlongItsAxis(const IndexSelectArgs& args) {
    Dims shape(args.out->ndim(), 1);
    shape[ResolveAxis(args.dim, shape.size())] =
        static_cast<std::int64_t>(args.index->numel());
    return Reshape(*args.index, shape);
  }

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

#endif  // EAGER_OPS_GATHER_H_
