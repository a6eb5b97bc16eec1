#include <cstddef>
#include <cstdint>

#include "eager/core/row_loops.h"
#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"
#include "eager/ops/reduction.h"

namespace infini::ops {
namespace {

void CheckReduction(const ReductionProblem& call, DataType dtype,
                    Results& results) {
  Shape shape;
  for (std::size_t axis = 0; axis < call.input->ndim(); ++axis) {
    const std::size_t extent = call.input->shape()[axis];
    if (!call.reduced[axis]) {
      shape.push_back(extent);
    } else if (extent == 0 && !call.adds()) {
      ThrowInvalid("input has shape ", call.input->shape(),
                   ", and an empty axis has no ",
                   call.kind == ReductionProblem::kMin ? "minimum" : "maximum");
    } else if (call.keepdim) {
      shape.push_back(1);
    }
  }
  results.Require(call.out, shape, dtype);
}

template <typename Args>
DataType DtypeOfSum(const Args& args) {
  const DataType own = args.input->dtype();
  return ResultDtype(
      kNumbers, args.dtype.value_or(rt::IsFloat(own) ? own : DataType::kInt64));
}

}  // namespace

std::bitset<kMaxRank> ReductionProblem::Resolve(const Axes& dim,
                                                std::size_t rank) {
  std::bitset<kMaxRank> axes;
  if (!dim || dim->empty()) return axes.set();
  for (const std::int64_t given : *dim) {
    const std::size_t axis = ResolveDim(given, rank);
    if (axes[axis])
      ThrowInvalid("dim is ", *dim, ", which names an axis twice");
    axes.set(axis);
  }
  return axes;
}

void Check(const SumArgs& args, Results& results) {
  CheckReduction(ReductionProblem(args), DtypeOfSum(args), results);
}

void Check(const MeanArgs& args, Results& results) {
  if (!args.dtype) RequireDtype(args.input, kFloats);
  const DataType dtype = args.dtype.value_or(args.input->dtype());
  CheckReduction(ReductionProblem(args), ResultDtype(kFloats, dtype), results);
}

void Check(const ReductionProblem& call, Results& results) {
  const bool gives_index = call.kind == ReductionProblem::kArgmax;
  CheckReduction(call, gives_index ? DataType::kInt64 : call.input->dtype(),
                 results);
}

void Check(const CumsumArgs& args, Results& results) {
  ResolveDim(args.dim, args.input->ndim());
  results.Require(args.out, args.input->shape(), DtypeOfSum(args));
}

}  // namespace infini::ops
