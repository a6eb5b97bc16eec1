// What index_select shares among the families of kernels.
#ifndef EAGER_SELECTION_H_
#define EAGER_SELECTION_H_

#include <cstddef>
#include <cstdint>

#include "eager/loop_nest.h"
#include "eager/operators.h"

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

struct IndexSelectLoops {
  explicit IndexSelectLoops(const IndexSelectArgs& args) {
    const std::size_t selected = ResolveAxis(args.dim, args.input->ndim());
    slices = args.input->shape()[selected];
    slice_stride =
        ByteStride(*args.input, static_cast<std::ptrdiff_t>(selected));
    for (std::size_t axis = 0; axis < args.out->ndim(); ++axis) {
      auto loop = LoopNest<3>::AxisOf(args.out->shape(), axis,
                                      {&*args.out, &*args.input, nullptr});
      if (axis == selected) {
        loop.strides[1] = 0;
        loop.strides[2] =
            args.index->ndim() > 0 ? ByteStride(*args.index, 0) : 0;
      }
      nest.Append(loop);
    }
  }

  LoopNest<3> nest;  // Over `out`, the first slice of `input`, and `index`.
  std::size_t slices;
  std::ptrdiff_t slice_stride;
};

}  // namespace infini::ops

#endif  // EAGER_SELECTION_H_
