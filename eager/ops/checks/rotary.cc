#include <cstddef>

#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"

namespace infini::ops {
namespace {

void CheckRotated(const Operand& heads, const RotaryEmbeddingArgs& args) {
  if (!heads) return;
  const std::size_t token_rank = args.positions->ndim();
  const auto head_size = static_cast<std::size_t>(args.head_size);
  RequireDtype(heads, kNarrowFloats);
  RequireRank(heads, token_rank + 1, token_rank + 2);
  const bool flat = heads->ndim() == token_rank + 1;
  if (heads->shape().first(token_rank) != args.positions->shape() ||
      (flat ? heads->size(-1) % head_size != 0
            : heads->size(-1) != head_size)) {
    ThrowInvalid(heads.name(), " has shape ", heads->shape(),
                 ", but must be positions' ", args.positions->shape(),
                 " followed by heads of size ", head_size);
  }
}

}  // namespace

void Check(const RotaryEmbeddingArgs& args, Results& /*results*/) {
  RequireDtype(args.positions, kIndices);
  RequireRank(args.positions, 1, 2);
  RequireDtype(args.cos_sin_cache, kNarrowFloats);
  RequireRank(args.cos_sin_cache, 2);
  if (args.head_size <= 0)
    ThrowInvalid("head_size is ", args.head_size, ", but must be positive");
  RequireHeadSize("query", args.head_size);
  const std::size_t channels = args.cos_sin_cache->size(1);
  if (channels % 2 != 0)
    ThrowInvalid("cos_sin_cache has rows of ", channels,
                 ", but that must be even");
  if (args.rope_dim_offset < 0 ||
      channels + args.rope_dim_offset >
          static_cast<std::size_t>(args.head_size)) {
    ThrowInvalid(channels, " channels from rope_dim_offset ",
                 args.rope_dim_offset, " do not fit head_size ",
                 args.head_size);
  }
  CheckRotated(args.query, args);
  CheckRotated(args.key, args);
}

}  // namespace infini::ops
