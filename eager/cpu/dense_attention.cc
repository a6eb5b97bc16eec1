// scaled_dot_product_attention.
#include <cstddef>
#include <cstdint>
#include <optional>

#include "eager/cpu/attention.h"
#include "eager/cpu/loops.h"
#include "eager/grid.h"
#include "eager/operators.h"

namespace infini::ops::cpu {
namespace {

std::size_t HeadsOf(const Operand& operand) {
  return operand->ndim() > 2 ? operand->size(-3) : 1;
}

// All grids are [batch, head, position, channel or key].
class DenseAttention {
 public:
  DenseAttention(const ScaledDotProductAttentionArgs& args, const Operand& key,
                 const Operand& value)
      : attention_(args.query, key, value, args.out, args.scale),
        query_(args.query, 4),
        key_(key, 4),
        value_(value, 4),
        mask_(args.attn_mask, 4),
        out_(args.out, 4),
        mask_reader_(mask_.dtype(), mask_.stride(3)),
        heads_(HeadsOf(args.query)),
        group_(heads_ / HeadsOf(key)),
        queries_(args.query->size(-2)),
        keys_(key->size(-2)),
        causal_(args.is_causal) {}

  std::size_t row_cost() const { return attention_.CostOf(keys_); }

  void operator()(Frame frame, std::size_t index) const {
    const std::size_t position = index % queries_;
    const std::size_t head = index / queries_ % heads_;
    const std::size_t batch = index / queries_ / heads_;
    const auto locate = [&](std::int64_t begin, std::size_t count,
                            const void** keys, const void** values) {
      const std::byte* key = key_.At(frame, batch, head / group_, begin);
      const std::byte* value = value_.At(frame, batch, head / group_, begin);
      for (std::size_t i = 0; i < count;
           ++i, key += key_.stride(2), value += value_.stride(2)) {
        keys[i] = key;
        values[i] = value;
      }
    };
    const auto adjust = [&](std::int64_t begin, std::size_t count,
                            float* scores) {
      if (mask_)
        ApplyMask(mask_.At(frame, batch, head, position, begin), count, scores);
    };
    const std::size_t end = causal_ ? std::min(keys_, position + 1) : keys_;
    attention_(query_.At(frame, batch, head, position),
               out_.At(frame, batch, head, position), 0,
               static_cast<std::int64_t>(end), locate, adjust);
  }

 private:
  void ApplyMask(const std::byte* row, std::size_t count, float* scores) const {
    float buffer[Attention::kBlock];
    const float* mask = mask_reader_.Read(row, 0, count, buffer);
    if (rt::IsFloat(mask_.dtype())) {
      for (std::size_t i = 0; i < count; ++i)
        scores[i] = mask[i] == kMasked ? mask[i] : scores[i] + mask[i];
    } else {
      for (std::size_t i = 0; i < count; ++i) {
        if (mask[i] == 0) scores[i] = kMasked;
      }
    }
  }

  Attention attention_;
  Grid query_;
  Grid key_;
  Grid value_;
  Grid mask_;
  Grid out_;
  RunReader mask_reader_;
  std::size_t heads_;
  std::size_t group_;
  std::size_t queries_;
  std::size_t keys_;
  bool causal_;
};

}  // namespace

void Prepare(const ScaledDotProductAttentionArgs& args, Kernel& kernel) {
  if (args.out->numel() == 0) return;
  std::optional<Tensor> copies[2];
  const Operand key = WithContiguousHeads(args.key, copies[0], kernel);
  const Operand value = WithContiguousHeads(args.value, copies[1], kernel);
  const DenseAttention attention(args, key, value);
  AddForEach(kernel, args.out->numel() / args.out->size(-1),
             attention.row_cost(), attention);
}

}  // namespace infini::ops::cpu
