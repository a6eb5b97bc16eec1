#include "eager/sampling.h"

#include <cstddef>

#include "eager/checks/common.h"
#include "eager/operators.h"

namespace infini::ops {

void Check(const SampleArgs& args, Results& results) {
  constexpr auto kWords =
      DataTypeSet::Of("int64 or uint64", DataType::kInt64, DataType::kUInt64);
  constexpr std::size_t kMostTokens = std::size_t{1} << kMostTokenBits;
  RequireDtype(args.logits, kNarrowFloats);
  RequireRank(args.logits, 2);
  if (args.logits->size(1) == 0)
    Refuse("logits has shape ", args.logits->shape(),
           ", and an empty row has no token");
  if (args.logits->size(1) > kMostTokens) {
    RefuseUnsupported("logits has rows of ", args.logits->size(1),
                      " tokens; the limit is ", kMostTokens);
  }
  const std::size_t rows = args.logits->size(0);
  RequireDtype(args.temperature, kFloat32);
  RequireDtype(args.top_k, kIndices);
  RequireDtype(args.top_p, kFloat32);
  for (const Operand& parameter : {args.temperature, args.top_k, args.top_p})
    RequireShape(parameter, Shape{rows});
  RequireDtype(args.state, kWords);
  RequireShape(args.state, Shape{rows, 2});
  results.Require(args.out, Shape{rows}, DataType::kInt64);
}

}  // namespace infini::ops
