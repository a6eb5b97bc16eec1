#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"

namespace infini::ops {

void Check(const GroupedLinearArgs& args, Results& results) {
  RequireDtype(args.input, kNarrowFloats);
  RequireDtype(args.weight, kNarrowFloats);
  RequireDtype(args.indices, kIndices);
  RequireRank(args.weight, 3);
  RequireRank(args.indices, 0, kMaxRank - 1);
  // Else [T, K] would pair its rows with the last axis of [T, k].
  RequireRank(args.input, args.indices->ndim() + 1);
  if (args.input->size(-1) != args.weight->size(2)) {
    ThrowInvalid("input has shape ", args.input->shape(), " and weight ",
                 args.weight->shape(), ": their last extents differ");
  }
  Shape shape(args.indices->shape());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::size_t size = args.input->shape()[axis];
    if (size != 1 && size != shape[axis]) {
      ThrowInvalid("input has shape ", args.input->shape(),
                   ", whose rows do not broadcast to indices, ", shape);
    }
  }
  shape.push_back(args.weight->size(1));
  results.Require(args.out, shape, args.input->dtype());
}

}  // namespace infini::ops
