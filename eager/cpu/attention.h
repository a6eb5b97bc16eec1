// The core of every attention operator: one query against a range of keys.
#ifndef EAGER_CPU_ATTENTION_H_
#define EAGER_CPU_ATTENTION_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "eager/checks/common.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/movement.h"
#include "eager/cpu/runs.h"
#include "eager/cpu/simd/attention.h"

namespace infini::ops::cpu {

inline constexpr float kMasked = -std::numeric_limits<float>::infinity();

// `operand` if its heads are contiguous, or else a copy of it in `scratch`.
inline Operand WithContiguousHeads(const Operand& operand,
                                   std::optional<Tensor>& scratch,
                                   Kernel& kernel) {
  if (operand->stride(-1) == 1 || operand->size(-1) <= 1) return operand;
  return Operand(
      scratch.emplace(PrepareScratchCopy(operand, operand->dtype(), kernel)));
}

class Attention {
 public:
  // Keys are taken in blocks that start at multiples of this. So a query's bits
  // depend on its position, but not on pages, batches or the other queries.
  static constexpr std::int64_t kBlock = 64;

  Attention(const Operand& query, const Operand& key, const Operand& value,
            const Operand& out, std::optional<double> scale)
      : key_width_(query->size(-1)),
        value_width_(value->size(-1)),
        scale_(static_cast<float>(scale.value_or(
            1 /
            std::sqrt(std::max<double>(1, static_cast<double>(key_width_)))))),
        query_reader_(query),
        writer_(out),
        dot_rows_(FindProductRoutines(key->dtype()).dot_rows),
        blend_rows_(FindAttentionRoutines(value->dtype()).blend_rows),
        rows_(&FindRowRoutines()) {}

  // In kChunkCost's unit.
  std::size_t CostOf(std::size_t keys) const {
    return (std::min<std::size_t>(keys, kChunkCost) + 8) *
           (key_width_ + value_width_);
  }

  // Attends to keys `first` up to, but without, `end`, and returns the log of
  // the sum of the weights. For the `count` keys from `begin` on,
  //   locate(begin, count, keys, values) lists where their heads lie, and
  //   adjust(begin, count, scores) applies masks and biases.
  template <typename Locate, typename Adjust>
  float operator()(const std::byte* query_row, std::byte* out_row,
                   std::int64_t first, std::int64_t end, const Locate& locate,
                   const Adjust& adjust) const {
    alignas(kAlignment) float buffer[kMaxHeadSize];
    alignas(kAlignment) float blend[kMaxHeadSize];
    const float* query = query_reader_.Read(query_row, 0, key_width_, buffer);
    std::fill_n(blend, value_width_, 0.0F);
    float max = kMasked;
    float total = 0;
    for (std::int64_t begin = first; begin < end;
         begin = (begin / kBlock + 1) * kBlock) {
      const auto count = static_cast<std::size_t>(
          std::min(end - begin, kBlock - begin % kBlock));
      const void* keys[kBlock];
      const void* values[kBlock];
      alignas(kAlignment) float scores[kBlock];
      locate(begin, count, keys, values);
      dot_rows_(scores, query, keys, count, key_width_);
      rows_->affine(scores, scores, count, 0, scale_, nullptr, nullptr);
      adjust(begin, count, scores);

      const float new_max = std::max(rows_->max(scores, count), max);
      if (new_max == kMasked) continue;
      const float keep = new_max == max ? 1 : std::exp(max - new_max);
      total = total * keep + rows_->exp(scores, scores, count, new_max);
      max = new_max;
      blend_rows_(blend, keep, scores, values,
                  DropUnweighted(scores, values, count), value_width_);
    }
    const bool all_masked = total == 0;
    rows_->affine(blend, blend, value_width_, 0, all_masked ? 0 : 1 / total,
                  nullptr, nullptr);
    writer_.Write(out_row, 0, value_width_, blend);
    return all_masked ? -kMasked : max + std::log(total);
  }

 private:
  // A masked value is never read, so it may hold anything, even NaN.
  static std::size_t DropUnweighted(float* weights, const void** values,
                                    std::size_t count) {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < count; ++i) {
      weights[kept] = weights[i];
      values[kept] = values[i];
      kept += weights[i] != 0;
    }
    return kept;
  }

  std::size_t key_width_;
  std::size_t value_width_;
  float scale_;
  RunReader query_reader_;
  RunWriter writer_;
  decltype(ProductRoutines::dot_rows) dot_rows_;
  decltype(AttentionRoutines::blend_rows) blend_rows_;
  const RowRoutines* rows_;
};

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_ATTENTION_H_
