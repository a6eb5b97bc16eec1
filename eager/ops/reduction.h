// What the reductions mean, for kernels of every back end.
#ifndef EAGER_OPS_REDUCTION_H_
#define EAGER_OPS_REDUCTION_H_

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "eager/core/loop_nest.h"
#include "eager/ops/operators.h"

namespace infini::ops {

// Any of the five operators, so that each back end needs one kernel.
struct ReductionProblem {
  enum Kind { kSum, kMean, kMax, kMin, kArgmax };
  using Axes = std::optional<Span<std::int64_t>>;

  explicit ReductionProblem(const SumArgs& args)
      : ReductionProblem(kSum, args, args.dim) {}
  explicit ReductionProblem(const MeanArgs& args)
      : ReductionProblem(kMean, args, args.dim) {}
  explicit ReductionProblem(const AmaxArgs& args)
      : ReductionProblem(kMax, args, args.dim) {}
  explicit ReductionProblem(const AminArgs& args)
      : ReductionProblem(kMin, args, args.dim) {}
  explicit ReductionProblem(const ArgmaxArgs& args)
      : ReductionProblem(kArgmax, args,
                         args.dim ? Axes({&*args.dim, 1}) : Axes()) {}

  template <typename Args>
  ReductionProblem(Kind kind, const Args& args, const Axes& dim)
      : kind(kind),
        input(args.input),
        out(args.out),
        reduced(Resolve(dim, input->ndim())),
        keepdim(args.keepdim) {}

  // Rejects an axis that is out of range, or named twice.
  static std::bitset<kMaxRank> Resolve(const Axes& dim, std::size_t rank);

  // Otherwise it picks one of the terms.
  bool adds() const { return kind == kSum || kind == kMean; }

  Kind kind;
  Operand input;
  Operand out;
  std::bitset<kMaxRank> reduced;
  bool keepdim;
};

// Floats are added in float64, and integers wrap around.
template <typename Term>
using SumOf =
    std::conditional_t<std::is_floating_point_v<Term>, double, std::uint64_t>;

// As in PyTorch, the terms of a sum are converted to the result's dtype first.
// Integers can skip that, since they wrap around to the same bits.
inline bool MustConvertTerms(const Operand& input, const Operand& out) {
  return input->dtype() != out->dtype() &&
         (rt::IsFloat(input->dtype()) || rt::IsFloat(out->dtype()));
}

// A result's terms are runs along the last reduced axis. Kernels distribute
// each run over partial sums by the index along it, and each adds its terms in
// order. So neither strides nor zeros at the end of any reduced axis change a
// sum.
struct ReductionLoops {
  // `terms` is the input, or a converted copy of it.
  ReductionLoops(const ReductionProblem& call, const Tensor& terms) {
    std::ptrdiff_t out_axis = 0;
    for (std::size_t axis = 0; axis < terms.ndim(); ++axis) {
      const auto loop = LoopNest<1>::AxisOf(terms.shape(), axis, {&terms});
      if (call.reduced[axis]) {
        runs.Append(run);
        run = loop;
      } else {
        results.Append(
            {loop.extent, {loop.strides[0], ByteStride(*call.out, out_axis)}});
      }
      out_axis += call.keepdim || !call.reduced[axis];
    }
    // Picking does not round, so its runs may be as long as the strides allow.
    if (!call.adds()) {
      runs.Append(run);
      run = runs.PopInner();
    }
  }

  std::size_t terms() const { return runs.size() * run.extent; }

  LoopNest<1>::Axis run = {1, {}};
  LoopNest<1> runs;     // The other reduced axes.
  LoopNest<2> results;  // The rest, in the input and in the result.
};

// Of amax, amin and argmax.
void Check(const ReductionProblem& call, Results& results);

namespace cpu {
void Prepare(const ReductionProblem& call, Kernel& kernel);
}
namespace gpu {
void Prepare(const ReductionProblem& call, Kernel& kernel);
}

}  // namespace infini::ops

#endif  // EAGER_OPS_REDUCTION_H_
