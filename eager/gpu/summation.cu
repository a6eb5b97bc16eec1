// sum and mean: a block for each result, with a partial sum in each thread.
#include "eager/summation.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "eager/gpu/movement.h"
#include "eager/gpu/packs.h"
#include "eager/gpu/reduce.h"

namespace infini::ops::gpu {
namespace {

// C is the compute type of the terms.
template <typename C>
struct SumKernel {
  using Sum =
      std::conditional_t<std::is_floating_point_v<C>, double, std::uint64_t>;

  INFINI_DEVICE void operator()(Frame frame) const {
    const auto start = loops.results.OffsetsOf(BlockIndex());
    Sum sum = 0;
    for (std::size_t run = 0; run < loops.runs.size(); ++run) {
      const std::byte* first =
          frame[from] + start[0] + loops.runs.OffsetsOf(run)[0];
      for (std::size_t i = ThreadIndex(); i < loops.run.extent;
           i += BlockSize()) {
        const C term = LoadElement<C>(
            first + static_cast<std::ptrdiff_t>(i) * loops.run.strides[0],
            from_dtype);
        sum +=
            static_cast<Sum>(from_dtype == DataType::kBool ? term != 0 : term);
      }
    }
    sum = ReduceBlock(sum, Plus());
    if (ThreadIndex() > 0) return;
    Pack<Sum> result = {};
    result[0] = sum;
    const Run out{frame[to] + start[1], 0, 1, to_dtype};
    if constexpr (std::is_floating_point_v<C>) {
      result[0] /= divisor;
      out.StoreAs<C>(0, result);
    } else if (to_dtype <= DataType::kInt64) {
      out.StoreAs<std::int64_t>(0, result);
    } else {
      out.StoreAs<std::uint64_t>(0, result);
    }
  }

  Address from;
  Address to;
  DataType from_dtype;
  DataType to_dtype;
  double divisor;
  SumLoops loops;
};

template <typename Args>
void PrepareSum(const Args& args, bool averages, Kernel& kernel) {
  const DataType dtype = args.out->dtype();
  std::optional<Tensor> copy;
  const Operand input =
      MustConvertTerms(args.input, args.out)
          ? Operand(copy.emplace(PrepareScratchCopy(args.input, dtype, kernel)))
          : args.input;
  const SumLoops loops(*input, SummedAxes(args.dim, input->ndim()),
                       args.keepdim, *args.out);
  // A short run only does without warps that would have added zeros.
  const Geometry geometry(loops.results.size(),
                          Geometry::WholeWarps(loops.run.extent, 512));
  VisitComputeType(input->dtype(), [&](auto zero) {
    AddLaunch(kernel, geometry,
              SumKernel<decltype(zero)>{
                  input.address(), args.out.address(), input->dtype(), dtype,
                  averages ? static_cast<double>(loops.terms()) : 1, loops});
  });
}

}  // namespace

void Prepare(const SumArgs& args, Kernel& kernel) {
  PrepareSum(args, false, kernel);
}

void Prepare(const MeanArgs& args, Kernel& kernel) {
  PrepareSum(args, true, kernel);
}

}  // namespace infini::ops::gpu
