#include "eager/ops/scatter.h"

#include <algorithm>
#include <cstddef>

#include "eager/ops/checks/common.h"

namespace infini::ops {
namespace {

// As in PyTorch, a tensor of rank 0 counts as a vector.
std::size_t SizeAlong(const Operand& operand, std::size_t axis) {
  return operand->ndim() > 0 ? operand->shape()[axis] : 1;
}

void CheckElements(const ScatterProblem& call, Results& results) {
  RequireDtype(call.index, kIndices);
  RequireSameDtype(call.src, call.input);
  const std::size_t rank = std::max<std::size_t>(call.input->ndim(), 1);
  for (const Operand& operand : {call.index, call.src})
    RequireRank(operand, rank > 1 ? rank : 0, rank);
  const std::size_t scattered = ResolveAxis(call.dim, rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    for (const Operand& other :
         {axis == scattered ? Operand() : call.input, call.src}) {
      if (other && SizeAlong(call.index, axis) > SizeAlong(other, axis)) {
        ThrowInvalid("index has shape ", call.index->shape(),
                     ", which is longer than ", other.name(), "'s ",
                     other->shape(), " along axis ", axis);
      }
    }
  }
  results.Require(call.out, call.input->shape(), call.input->dtype());
}

void CheckSlices(const ScatterProblem& call, Results& results) {
  RequireRank(call.input, 1, kMaxRank);
  RequireDtype(call.index, kIndices);
  RequireRank(call.index, 0, 1);
  RequireSameDtype(call.src, call.input);
  Shape shape(call.input->shape());
  shape[ResolveAxis(call.dim, shape.size())] = call.index->numel();
  RequireShape(call.src, shape);
  results.Require(call.out, call.input->shape(), call.input->dtype());
}

}  // namespace

void Check(const ScatterArgs& args, Results& results) {
  if (args.src_number)
    RequireFits("src", *args.src_number, args.input->dtype());
  CheckElements(ScatterProblem(args), results);
}

void Check(const ScatterAddArgs& args, Results& results) {
  CheckElements(ScatterProblem(args), results);
}

void Check(const ScatterReduceArgs& args, Results& results) {
  CheckElements(ScatterProblem(args), results);
}

void Check(const IndexCopyArgs& args, Results& results) {
  CheckSlices(ScatterProblem(args), results);
}

void Check(const IndexAddArgs& args, Results& results) {
  RequireDtype(args.input, kNumbers);
  RequireFits("alpha", args.alpha, args.input->dtype());
  CheckSlices(ScatterProblem(args), results);
}

}  // namespace infini::ops
