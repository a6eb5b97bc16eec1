#include <cstdint>

#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"

namespace infini::ops {

void Check(const EmbeddingArgs& args, Results& results) {
  RequireDtype(args.input, kIndices);
  RequireRank(args.weight, 2);
  const auto rows = static_cast<std::int64_t>(args.weight->size(0));
  if (args.padding_idx &&
      (*args.padding_idx < -rows || *args.padding_idx >= rows)) {
    ThrowInvalid("padding_idx is ", *args.padding_idx, ", but weight has ",
                 rows, " rows");
  }
  if (args.max_norm) {
    RequireDtype(args.weight, kFloats);
    RequireSameDtype(args.out, args.weight);
    if (!(args.norm_type > 0))
      ThrowInvalid("norm_type is ", args.norm_type, ", but must be positive");
  }
  Shape shape(args.input->shape());
  shape.push_back(args.weight->size(1));
  const bool converts = args.out && rt::IsFloat(args.out->dtype()) &&
                        rt::IsFloat(args.weight->dtype());
  results.Require(args.out, shape,
                  (converts ? args.out : args.weight)->dtype());
}

}  // namespace infini::ops
