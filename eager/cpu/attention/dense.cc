// scaled_dot_product_attention.
#include <cstddef>
#include <optional>

#include "eager/core/accessor.h"
#include "eager/cpu/attention/attention.h"
#include "eager/ops/operators.h"

namespace infini::ops::cpu {
namespace {

std::size_t HeadsOf(const Operand& operand) {
  return operand->ndim() > 2 ? operand->size(-3) : 1;
}

// [batch, position, head, channel]
Accessor ByPosition(const Operand& operand) {
  return Accessor(operand, 4).Transposed(1, 2);
}

}  // namespace

void Prepare(const ScaledDotProductAttentionArgs& args, Kernel& kernel) {
  if (args.out->numel() == 0) return;
  std::optional<Tensor> copies[2];
  const Operand key = WithContiguousHeads(args.key, copies[0], kernel);
  const Operand value = WithContiguousHeads(args.value, copies[1], kernel);
  const std::size_t batch = args.query->ndim() == 4 ? args.query->size(0) : 1;
  PrepareAttention({.sequences = batch,
                    .queries = args.query->size(-2),
                    .heads = HeadsOf(args.query),
                    .key_heads = HeadsOf(key),
                    .key_width = key->size(-1),
                    .value_width = value->size(-1),
                    .query = ByPosition(args.query),
                    .keys = ByPosition(key),
                    .values = ByPosition(value),
                    .out = ByPosition(args.out),
                    .map = CacheMap(batch, key->size(-2)),
                    .window = Window(args.is_causal),
                    .aligns_ends = false,
                    .scale = args.scale,
                    .mask = Accessor(args.attn_mask, 4)},
                   kernel);
}

}  // namespace infini::ops::cpu
