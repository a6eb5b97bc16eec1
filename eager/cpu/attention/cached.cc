// flash_attn_with_kvcache: check the indices, append the new keys, attend.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "eager/core/accessor.h"
#include "eager/cpu/attention/attention.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/rotary.h"
#include "eager/cpu/runs.h"
#include "eager/ops/attention.h"
#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"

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
      [=, data = Accessor(Operand(copy)), cos = Accessor(args.rotary_cos),
       sin = Accessor(args.rotary_sin), cos_reader = RunReader(args.rotary_cos),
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
             [=, from = Accessor(rows), to = Accessor(cache),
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
  PrepareAttention({.sequences = query->size(0),
                    .queries = query->size(1),
                    .heads = query->size(2),
                    .key_heads = keys->size(2),
                    .key_width = keys->size(3),
                    .value_width = values->size(3),
                    .query = Accessor(query),
                    .keys = Accessor(keys),
                    .values = Accessor(values),
                    .out = Accessor(args.out),
                    .map = map,
                    .window = Window(args),
                    .aligns_ends = true,
                    .scale = args.softmax_scale,
                    .softcap = static_cast<float>(args.softcap),
                    .slopes = Accessor(args.alibi_slopes, 2),
                    .log_sums = Accessor(args.softmax_lse)},
                   kernel);
}

}  // namespace infini::ops::cpu
