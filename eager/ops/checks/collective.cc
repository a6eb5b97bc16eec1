#include "eager/ops/collective.h"
#include "eager/ops/checks/common.h"

namespace infini::ops {

void Check(const AllReduceArgs& args, Results& results) {
  constexpr DataTypeSet kReducible = {kFloats.bits | kIndices.bits,
                                      "a float, int32 or int64"};
  RequireDtype(args.input, kReducible);
  const CollectiveProblem only_checked(args);
  results.Require(args.out, args.input->shape(), args.input->dtype());
}

void Check(const AllGatherArgs& args, Results& results) {
  // The ranks take one more axis.
  RequireRank(args.input, 1, kMaxRank - 1);
  Shape shape(args.input->shape());
  shape[ResolveAxis(args.dim, shape.size())] *= GetWorld().size;
  results.Require(args.out, shape, args.input->dtype());
}

void Check(const BroadcastArgs& args, Results& results) {
  const int ranks = GetWorld().size;
  if (args.root < 0 || args.root >= ranks)
    ThrowInvalid("root is ", args.root, ", but the ranks are 0 to ", ranks - 1);
  results.Require(args.out, args.input->shape(), args.input->dtype());
}

}  // namespace infini::ops
