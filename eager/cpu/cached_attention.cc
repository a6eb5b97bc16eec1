// flash_attn_with_kvcache: check the indices, append the new keys, attend.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "eager/cache_map.h"
#include "eager/cpu/attention.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/rotary.h"
#include "eager/grid.h"
#include "eager/operators.h"

namespace infini::ops::cpu {
namespace {

using Args = FlashAttnWithKvcacheArgs;

// Only pages that hold keys are looked at: the rest of a table may be junk.
void CheckIndices(const CacheMap& map, std::size_t batch, Frame frame) {
  for (std::size_t sequence = 0; sequence < batch; ++sequence) {
    RequireIndex("cache_seqlens", map.OldEnd(frame, sequence),
                 map.length_limit());
    RequireIndex("cache_leftpad", map.Begin(frame, sequence),
                 map.OldEnd(frame, sequence) + 1);
    for (std::int64_t position = 0; position < map.End(frame, sequence);
         position += map.page_size()) {
      RequireIndex(map.has_table() ? "block_table" : "cache_batch_idx",
                   map.PageOf(frame, sequence, position), map.pages());
    }
  }
}

void PreparePositionCheck(const Args& args, const CacheMap& map,
                          Kernel& kernel) {
  const std::size_t reach =
      std::max(args.k->size(1), Window(args).is_local() ? args.q->size(1) : 1);
  kernel.Add([=, batch = args.q->size(0),
              limit = args.rotary_cos->size(0)](Frame frame) {
    for (std::size_t sequence = 0; sequence < batch; ++sequence) {
      RequireIndex(
          "the last position for rotary_cos",
          map.OldEnd(frame, sequence) +
              static_cast<std::int64_t>(std::max<std::size_t>(reach, 1)) - 1,
          limit);
    }
  });
}

// Rotates a float32 copy of `heads`, whose tokens follow the cached ones if
// `advances`, and else all stand at the first new position.
Tensor PrepareRotated(const Args& args, const CacheMap& map,
                      const Operand& heads, bool advances, Kernel& kernel) {
  Tensor copy = PrepareScratchCopy(heads, DataType::kFloat32, kernel);
  const Rotation rotation{args.rotary_cos->size(1), args.rotary_interleaved,
                          false};
  const std::size_t tokens = copy.size(1);
  const std::size_t head_count = copy.size(2);
  AddForEach(
      kernel, copy.size(0) * tokens, head_count * copy.size(3),
      [=, data = Grid(Operand(copy)), cos = Grid(args.rotary_cos),
       sin = Grid(args.rotary_sin), cos_reader = RunReader(args.rotary_cos),
       sin_reader = RunReader(args.rotary_sin)](Frame frame,
                                                std::size_t index) {
        const std::size_t sequence = index / tokens;
        const std::size_t token = index % tokens;
        const std::size_t position =
            map.OldEnd(frame, sequence) + (advances ? token : 0);
        float buffers[2][kMaxHeadSize];
        const float* cosines = cos_reader.Read(cos.At(frame, position), 0,
                                               rotation.pairs, buffers[0]);
        const float* sines = sin_reader.Read(sin.At(frame, position), 0,
                                             rotation.pairs, buffers[1]);
        for (std::size_t head = 0; head < head_count; ++head) {
          auto* values =
              reinterpret_cast<float*>(data.At(frame, sequence, token, head));
          rotation.Apply(values, values, cosines, sines);
        }
      });
  return copy;
}

void PrepareAppend(const CacheMap& map, const Operand& rows,
                   const Operand& cache, Kernel& kernel) {
  const std::size_t batch = rows->size(0);
  const auto tokens = static_cast<std::int64_t>(rows->size(1));
  const std::size_t width = rows->size(3);
  // Split by head, so that sequences that share a slot write it in order.
  AddForEach(kernel, rows->size(2), batch * tokens * width,
             [=, from = Grid(rows), to = Grid(cache),
              convert = FindConvertRoutine(cache->dtype(), rows->dtype())](
                 Frame frame, std::size_t head) {
               for (std::size_t sequence = 0; sequence < batch; ++sequence) {
                 for (std::int64_t token = 0; token < tokens; ++token) {
                   const std::int64_t position =
                       map.OldEnd(frame, sequence) + token;
                   convert(to.At(frame, map.PageOf(frame, sequence, position),
                                 position % map.page_size(), head),
                           to.stride(3), from.At(frame, sequence, token, head),
                           from.stride(3), width);
                 }
               }
             });
}

class CachedAttention {
 public:
  CachedAttention(const Args& args, const CacheMap& map, const Operand& query,
                  const Operand& keys, const Operand& values)
      : attention_(query, keys, values, args.out, args.softmax_scale),
        map_(map),
        query_(query),
        keys_(keys),
        values_(values),
        out_(args.out),
        log_sums_(args.softmax_lse),
        slopes_(args.alibi_slopes, 2),
        queries_(query->size(1)),
        heads_(query->size(2)),
        group_(heads_ / keys->size(2)),
        window_(args),
        softcap_(static_cast<float>(args.softcap)) {}

  std::size_t row_cost() const { return attention_.CostOf(map_.capacity()); }

  void operator()(Frame frame, std::size_t index) const {
    const std::size_t query = index % queries_;
    const std::size_t head = index / queries_ % heads_;
    const std::size_t sequence = index / queries_ / heads_;
    const std::int64_t end = map_.End(frame, sequence);
    const std::int64_t position =
        end - static_cast<std::int64_t>(queries_ - query);

    const auto locate = [&](std::int64_t begin, std::size_t count,
                            const void** keys, const void** values) {
      for (std::size_t i = 0; i < count;) {
        const std::int64_t at = begin + static_cast<std::int64_t>(i);
        const std::int64_t page = map_.PageOf(frame, sequence, at);
        std::int64_t row = at % map_.page_size();
        const std::byte* key = keys_.At(frame, page, row, head / group_);
        const std::byte* value = values_.At(frame, page, row, head / group_);
        for (; i < count && row < map_.page_size();
             ++i, ++row, key += keys_.stride(1), value += values_.stride(1)) {
          keys[i] = key;
          values[i] = value;
        }
      }
    };
    const auto adjust = [&](std::int64_t begin, std::size_t count,
                            float* scores) {
      for (std::size_t i = 0; softcap_ > 0 && i < count; ++i)
        scores[i] = softcap_ * std::tanh(scores[i] / softcap_);
      if (!slopes_) return;
      const float slope =
          *reinterpret_cast<const float*>(slopes_.At(frame, sequence, head));
      for (std::size_t i = 0; i < count; ++i) {
        scores[i] -=
            slope * static_cast<float>(std::abs(position - begin -
                                                static_cast<std::int64_t>(i)));
      }
    };
    const float log_sum = attention_(
        query_.At(frame, sequence, query, head),
        out_.At(frame, sequence, query, head),
        std::max(map_.Begin(frame, sequence), position - window_.left),
        std::min(end, position + window_.right + 1), locate, adjust);
    if (log_sums_)
      *reinterpret_cast<float*>(log_sums_.At(frame, sequence, head, query)) =
          log_sum;
  }

 private:
  Attention attention_;
  CacheMap map_;
  Grid query_;
  Grid keys_;
  Grid values_;
  Grid out_;
  Grid log_sums_;
  Grid slopes_;
  std::size_t queries_;
  std::size_t heads_;
  std::size_t group_;
  Window window_;
  float softcap_;
};

}  // namespace

void Prepare(const Args& args, Kernel& kernel) {
  const CacheMap map(args);
  kernel.Add([map, batch = args.q->size(0)](Frame frame) {
    CheckIndices(map, batch, frame);
  });

  std::optional<Tensor> copies[4];
  Operand query = args.q;
  Operand new_keys = args.k;
  if (args.rotary_cos) {
    PreparePositionCheck(args, map, kernel);
    query = Operand(copies[0].emplace(
        PrepareRotated(args, map, args.q, Window(args).is_local(), kernel)));
    new_keys = Operand(
        copies[1].emplace(PrepareRotated(args, map, args.k, true, kernel)));
  }
  if (new_keys) {
    PrepareAppend(map, new_keys, args.k_cache, kernel);
    PrepareAppend(map, args.v, args.v_cache, kernel);
  }

  const std::size_t rows = args.q->size(0) * args.q->size(1) * args.q->size(2);
  if (rows == 0) return;
  const Operand keys = WithContiguousHeads(args.k_cache, copies[2], kernel);
  const Operand values = WithContiguousHeads(args.v_cache, copies[3], kernel);
  const CachedAttention attention(args, map, query, keys, values);
  AddForEach(kernel, rows, attention.row_cost(), attention);
}

}  // namespace infini::ops::cpu
