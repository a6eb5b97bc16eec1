#include <cstddef>

#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"

namespace infini::ops {

void Check(const GroupNormArgs& args, Results& results) {
  RequireRank(args.input, 2, kMaxRank);
  RequireDtype(args.input, kNarrowFloats);
  const std::size_t channels = args.input->size(1);
  if (args.num_groups <= 0 || channels % args.num_groups != 0) {
    ThrowInvalid("num_groups is ", args.num_groups,
                 ", but must be positive and divide the ", channels,
                 " channels of input");
  }
  for (const Operand& operand : {args.weight, args.bias}) {
    RequireDtype(operand, kNarrowFloats);
    RequireShape(operand, Shape{channels});
  }
  if (!(args.eps >= 0))
    ThrowInvalid("eps is ", args.eps, ", but must not be negative");
  results.Require(args.out, args.input->shape(), args.input->dtype());
}

}  // namespace infini::ops
