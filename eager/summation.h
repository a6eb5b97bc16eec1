// What sum and mean mean, for kernels of every family.
#ifndef EAGER_SUMMATION_H_
#define EAGER_SUMMATION_H_

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "eager/loop_nest.h"
#include "eager/operators.h"

namespace infini::ops {

using AxisSet = std::bitset<kMaxRank>;

// Refuses an axis that is out of range, or named twice.
AxisSet SummedAxes(const std::optional<Span<std::int64_t>>& dim,
                   std::size_t rank);

// As in PyTorch, the terms are converted to the result's dtype first. Integers
// can skip that, since they wrap around to the same bits.
inline bool MustConvertTerms(const Operand& input, const Operand& out) {
  return input->dtype() != out->dtype() &&
         (rt::IsFloat(input->dtype()) || rt::IsFloat(out->dtype()));
}

// A result's terms are runs along the last summed axis. Kernels deal each run
// out to partial sums by the index along it, and each adds its terms in order.
// So neither strides nor zeros at the end of any summed axis change a result.
struct SumLoops {
  SumLoops(const Tensor& input, AxisSet summed, bool keepdim,
           const Tensor& out) {
    std::ptrdiff_t out_axis = 0;
    for (std::size_t axis = 0; axis < input.ndim(); ++axis) {
      const auto loop = LoopNest<1>::AxisOf(input.shape(), axis, {&input});
      if (summed[axis]) {
        runs.Append(run);
        run = loop;
      } else {
        results.Append(
            {loop.extent, {loop.strides[0], ByteStride(out, out_axis)}});
      }
      out_axis += keepdim || !summed[axis];
    }
  }

  std::size_t terms() const { return runs.size() * run.extent; }

  LoopNest<1>::Axis run = {1, {}};
  LoopNest<1> runs;     // The other summed axes.
  LoopNest<2> results;  // The rest, in the input and in the result.
};

}  // namespace infini::ops

#endif  // EAGER_SUMMATION_H_
