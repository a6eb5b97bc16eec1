// What the attention kernels know of a call, of any of the operators.
#ifndef EAGER_GPU_ATTENTION_ATTENTION_H_
#define EAGER_GPU_ATTENTION_ATTENTION_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "eager/gpu/attention/rows.h"
#include "eager/gpu/dnn/dnn.h"
#include "eager/gpu/packs.h"
#include "eager/ops/attention.h"

namespace infini::ops::gpu {

inline constexpr float kMasked = -std::numeric_limits<float>::infinity();

// A CacheMap that reports bad indices, and then finds no keys there.
struct CheckedCache {
  explicit CheckedCache(const CacheMap& map)
      : map(map),
        lengths("flash_attn_with_kvcache: cache_seqlens", map.length_limit()),
        left_pads("flash_attn_with_kvcache: cache_leftpad", 0),
        pages(map.has_table() ? "flash_attn_with_kvcache: block_table"
                              : "flash_attn_with_kvcache: cache_batch_idx",
              map.pages()) {}

  INFINI_DEVICE bool IsSound(Frame frame, std::size_t sequence) const {
    IndexLimit pad_limit = left_pads;
    pad_limit.limit = map.OldEnd(frame, sequence);
    if (!lengths.Admits(frame, pad_limit.limit++)) return false;
    return pad_limit.Admits(frame, map.Begin(frame, sequence));
  }

  // Negative for a bad one.
  INFINI_DEVICE std::int64_t PageOf(Frame frame, std::size_t sequence,
                                    std::int64_t position) const {
    const std::int64_t page = map.PageOf(frame, sequence, position);
    return pages.Admits(frame, page) ? page : -1;
  }

  CacheMap map;
  IndexLimit lengths;
  IndexLimit left_pads;
  IndexLimit pages;
};

// The running maximum of an online softmax.
struct RunningMax {
  // Returns the factor for what has been summed so far.
  INFINI_DEVICE float Raise(float piece_max) {
    const float previous = max;
    max = std::fmax(max, piece_max);
    return previous == max ? 1 : std::exp(previous - max);
  }

  INFINI_DEVICE float WeightOf(float score) const {
    return score == kMasked ? 0 : std::exp(score - max);
  }

  float max = kMasked;
};

// A masked value may hold anything, so it is not even multiplied by its 0.
INFINI_DEVICE void AddWeighted(float weight, const Pack<float>& value,
                               Pack<float>& blend) {
  if (weight == 0) return;
  INFINI_FOR_PACK(i) blend[i] += weight * value[i];
}

// `count`, clamped to [0, limit].
INFINI_DEVICE unsigned CountUpTo(std::int64_t count, unsigned limit) {
  return static_cast<unsigned>(std::clamp<std::int64_t>(count, 0, limit));
}

struct Attention {
  struct Query {
    std::size_t sequence;
    std::size_t place;  // See QuerySpan.
    std::size_t head;
    std::size_t index;
    std::int64_t position;
    // The keys that it may see.
    std::int64_t first;
    std::int64_t end;
  };

  // Offsets, for Rows.
  struct KeyAndValue {
    std::ptrdiff_t key = kNoRow;
    std::ptrdiff_t value = kNoRow;
  };

  INFINI_DEVICE QuerySpan QueriesOf(Frame frame, std::size_t sequence) const {
    return QuerySpan::Of(frame, sequence, queries, query_starts);
  }

  // The last of the packed sequences for which `begins(sequence, its first
  // row)` holds, as it does for the first. The padding rows count as sequence
  // number `sequences`.
  template <typename Predicate>
  INFINI_DEVICE std::size_t LastSequence(Frame frame,
                                         const Predicate& begins) const {
    std::size_t low = 0;
    for (std::size_t high = sequences; low < high;) {
      const std::size_t middle = (low + high + 1) / 2;
      if (begins(middle, static_cast<std::size_t>(
                             query_starts.IndexAt(frame, middle)))) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }

  INFINI_DEVICE Query QueryAt(Frame frame, std::size_t sequence,
                              std::size_t head, std::size_t index) const {
    const QuerySpan span = QueriesOf(frame, sequence);
    if (index >= span.count || !cache.IsSound(frame, sequence))
      return {sequence, span.place, head, index, 0, 0, 0};
    const std::int64_t end = cache.map.End(frame, sequence);
    const auto position =
        static_cast<std::int64_t>(index) +
        (aligns_to_end ? end - static_cast<std::int64_t>(span.count) : 0);
    const std::int64_t begin = cache.map.Begin(frame, sequence);
    return {sequence,
            span.place,
            head,
            index,
            position,
            std::max(begin, position - window.left),
            std::min(end, position + window.right + 1)};
  }

  INFINI_DEVICE std::ptrdiff_t OffsetOf(Frame frame, const Query& query) const {
    return query_accessor.At(frame, query.place, query.index, query.head) -
           query_accessor.At(frame);
  }

  INFINI_DEVICE KeyAndValue Locate(Frame frame, std::size_t sequence,
                                   std::size_t key_head,
                                   std::int64_t position) const {
    const std::int64_t page = cache.PageOf(frame, sequence, position);
    if (page < 0) return {};
    const std::int64_t row = position % cache.map.page_size();
    return {keys.At(frame, page, row, key_head) - keys.At(frame),
            values.At(frame, page, row, key_head) - values.At(frame)};
  }

  INFINI_DEVICE Run ResultOf(Frame frame, const Query& query) const {
    return {out.At(frame, query.place, query.index, query.head), out.stride(3),
            value_width, out.dtype()};
  }

  // Whether ScoreOf does more than scale.
  INFINI_HOST_DEVICE bool modifies_scores() const {
    return softcap > 0 || slopes || mask;
  }

  INFINI_DEVICE float ScoreOf(Frame frame, const Query& query,
                              std::int64_t position, float dot) const {
    float score = dot * scale;
    if (softcap > 0) score = softcap * std::tanh(score / softcap);
    if (slopes)
      score -= LoadElement(slopes.At(frame, query.sequence, query.head),
                           slopes.dtype()) *
               std::abs(static_cast<float>(query.position - position));
    if (!mask) return score;
    const std::byte* entry =
        mask.At(frame, query.sequence, query.head, query.index, position);
    if (!rt::IsFloat(mask.dtype())) {
      if (*entry == std::byte{0}) return kMasked;
      return score;
    }
    const float term = LoadElement(entry, mask.dtype());
    return term == kMasked ? term : score + term;
  }

  // Stores one pack of the result, given the sums over all of the keys.
  INFINI_DEVICE void Finish(Frame frame, const Query& query, std::size_t begin,
                            Pack<float> blend, float max, float total) const {
    const float factor = total == 0 ? 0 : 1 / total;
    INFINI_FOR_PACK(i) blend[i] *= factor;
    ResultOf(frame, query).Store(begin, blend);
    if (begin == 0 && log_sums) {
      *reinterpret_cast<float*>(
          log_sums.At(frame, query.place, query.head, query.index)) =
          total == 0 ? -kMasked : max + std::log(total);
    }
  }

  // At least one, so that empty heads still give their log-sum-exp.
  INFINI_HOST_DEVICE std::size_t value_packs() const {
    return value_width > 0 ? PacksIn(value_width) : 1;
  }

  INFINI_HOST_DEVICE std::size_t key_heads() const { return heads / group; }

  // [sequence or page, position, head, channel]
  Accessor query_accessor;
  Accessor keys;
  Accessor values;
  Accessor out;
  CheckedCache cache;
  Window window;
  bool aligns_to_end;
  std::size_t sequences;
  std::size_t queries;  // Of each sequence, or of all if they are packed.
  std::size_t heads;
  std::size_t group;  // Query heads for each key head.
  std::size_t key_width;
  std::size_t value_width;
  float scale;
  float softcap = 0;
  Accessor slopes;    // [sequence, head]
  Accessor mask;      // [sequence, head, query, key]
  Accessor log_sums;  // [sequence, head, query]
  // Present for packed sequences, and already checked. Then `query_accessor`,
  // `out` and `log_sums` take a sequence's first row in place of its number.
  Accessor query_starts;
  // Whether it has a `cache_batch_idx` or a `cache_leftpad`.
  bool moves_keys = false;
};

// A sequence with more queries than this is worth tiling.
inline constexpr std::size_t kFewQueries = 4;

float ScaleOf(std::optional<double> scale, const Operand& query);

// Split-KV, for few queries: a block for each query, group of heads and range
// of keys. It skips packed sequences of more than kFewQueries.
void PrepareSplitAttention(const Attention& attention, Device device,
                           Kernel& kernel);

// cuDNN's share of a call with many queries.
struct LibraryAttention {
  DnnCall call;
  // For each sequence, 0 if it was left out. If absent, none was.
  Accessor query_lengths;
};

// Adds the steps that come before the library's own.
std::optional<LibraryAttention> PrepareLibraryAttention(
    const Attention& attention, Device device, Kernel& kernel);

// For many: a block for each tile of queries. It skips padding rows, and packed
// sequences of up to kFewQueries. Where it can, it runs cuDNN first, and then
// computes only the tiles that cuDNN left out or may have got wrong.
void PrepareTiledAttention(const Attention& attention, Device device,
                           Kernel& kernel);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_ATTENTION_ATTENTION_H_
