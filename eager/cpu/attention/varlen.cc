// flash_attn_varlen_func: check the lengths, clear the padding rows, attend.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "eager/core/accessor.h"
#include "eager/cpu/attention/attention.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/simd/routines.h"
#include "eager/ops/attention.h"
#include "eager/ops/operators.h"

namespace infini::ops::cpu {
namespace {

using Args = FlashAttnVarlenFuncArgs;

// They must begin with 0, never decrease, and not exceed `most`.
void CheckStarts(const char* name, const Accessor& starts,
                 std::size_t sequences, std::size_t most, Frame frame) {
  for (std::size_t i = sequences; i > 0; --i) {
    RequireIndex(name, starts.IndexAt(frame, i), most + 1);
    most = starts.IndexAt(frame, i);
  }
  RequireIndex(name, starts.IndexAt(frame, 0), 1);
}

// Only pages that a query may see are looked at: the rest of a table may be
// junk.
void PrepareLengthCheck(const Args& args, const CacheMap& map, Kernel& kernel) {
  kernel.Add([map, sequences = args.cu_seqlens_q->size(0) - 1,
              queries = args.q->size(0),
              query_starts = Accessor(args.cu_seqlens_q),
              key_starts = Accessor(args.cu_seqlens_k)](Frame frame) {
    CheckStarts("cu_seqlens_q", query_starts, sequences, queries, frame);
    CheckStarts("cu_seqlens_k", key_starts, sequences, map.max_packed_keys(),
                frame);
    for (std::size_t sequence = 0; map.has_table() && sequence < sequences;
         ++sequence) {
      const std::int64_t length = map.End(frame, sequence);
      RequireIndex("cu_seqlens_k as a length", length, map.length_limit());
      if (QuerySpan::Of(frame, sequence, queries, query_starts).count == 0)
        continue;
      for (std::int64_t position = 0; position < length;
           position += map.page_size())
        RequireIndex("block_table", map.PageOf(frame, sequence, position),
                     map.pages());
    }
  });
}

void PreparePadding(const Args& args, Kernel& kernel) {
  const std::size_t heads = args.out->size(1);
  const std::size_t width = args.out->size(2);
  AddLoop(kernel, args.out->size(0), heads * width / 8,
          [=, sequences = args.cu_seqlens_q->size(0) - 1,
           starts = Accessor(args.cu_seqlens_q), out = Accessor(args.out),
           log_sums = Accessor(args.softmax_lse),
           copy = FindConvertRoutine(args.out->dtype(), args.out->dtype())](
              Frame frame, std::size_t begin, std::size_t end) {
            const Element zero;
            const std::size_t used = starts.IndexAt(frame, sequences);
            for (std::size_t row = std::max(begin, used); row < end; ++row) {
              for (std::size_t head = 0; head < heads; ++head) {
                copy(out.At(frame, row, head), out.stride(2), zero.bytes, 0,
                     width);
                if (!log_sums) continue;
                *reinterpret_cast<float*>(log_sums.At(frame, head, row)) =
                    std::numeric_limits<float>::infinity();
              }
            }
          });
}

}  // namespace

void Prepare(const Args& args, Kernel& kernel) {
  const CacheMap map(args);
  PrepareLengthCheck(args, map, kernel);
  if (args.q->size(0) * args.q->size(1) == 0) return;
  PreparePadding(args, kernel);
  std::optional<Tensor> copies[2];
  const Operand keys = WithContiguousHeads(args.k, copies[0], kernel);
  const Operand values = WithContiguousHeads(args.v, copies[1], kernel);
  PrepareAttention({.sequences = args.cu_seqlens_q->size(0) - 1,
                    .queries = args.q->size(0),
                    .heads = args.q->size(1),
                    .key_heads = keys->size(-2),
                    .key_width = keys->size(-1),
                    .value_width = values->size(-1),
                    .query = Accessor(args.q).WithStartAlong(0),
                    .keys = map.PagesOf(keys),
                    .values = map.PagesOf(values),
                    .out = Accessor(args.out).WithStartAlong(0),
                    .map = map,
                    .window = Window(args),
                    .aligns_ends = true,
                    .scale = args.softmax_scale,
                    .softcap = static_cast<float>(args.softcap),
                    .slopes = Accessor(args.alibi_slopes, 2),
                    .log_sums = Accessor(args.softmax_lse).WithStartAlong(1),
                    .query_starts = Accessor(args.cu_seqlens_q)},
                   kernel);
}

}  // namespace infini::ops::cpu
