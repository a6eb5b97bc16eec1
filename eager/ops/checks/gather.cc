#include <algorithm>
#include <cstddef>

#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"

namespace infini::ops {

void Check(const GatherArgs& args, Results& results) {
  RequireDtype(args.index, kIndices);
  // As in PyTorch, a tensor of rank 0 counts as a vector.
  const std::size_t rank = std::max<std::size_t>(args.input->ndim(), 1);
  RequireRank(args.index, rank > 1 ? rank : 0, rank);
  const std::size_t gathered = ResolveAxis(args.dim, rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (axis != gathered &&
        args.index->shape()[axis] > args.input->shape()[axis]) {
      ThrowInvalid("index has shape ", args.index->shape(),
                   ", which is longer than input's ", args.input->shape(),
                   " along axis ", axis);
    }
  }
  results.Require(args.out, args.index->shape(), args.input->dtype());
}

void Check(const IndexSelectArgs& args, Results& results) {
  RequireRank(args.input, 1, kMaxRank);
  RequireDtype(args.index, kIndices);
  RequireRank(args.index, 0, 1);
  Shape shape(args.input->shape());
  shape[ResolveAxis(args.dim, shape.size())] = args.index->numel();
  results.Require(args.out, shape, args.input->dtype());
}

}  // namespace infini::ops
