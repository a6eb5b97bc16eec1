#include <cstddef>

#include "eager/checks/common.h"

#include "eager/operators.h"

namespace infini::ops {

void Check(const IndexSelectArgs& args, Results& results) {
  RequireRank(args.input, 1, kMaxRank);
  RequireDtype(args.index, kIndices);
  RequireRank(args.index, 0, 1);
  Shape shape(args.input->shape());
  shape[ResolveAxis(args.dim, shape.size())] = args.index->numel();
  results.Require(args.out, shape, args.input->dtype());
}

}  // namespace infini::ops
