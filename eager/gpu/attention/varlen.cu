// flash_attn_varlen_func. The lengths are read on the device, so both attention
// kernels are launched, and each takes the sequences that suit it.
#include <cstddef>
#include <cstdint>

#include "eager/gpu/attention/attention.h"
#include "eager/gpu/reduce.h"
#include "eager/ops/operators.h"

namespace infini::ops::gpu {
namespace {

// One block copies the cumulative lengths for the kernels that follow. If any
// is bad, it gives them zeros, which makes every row padding.
struct LengthCheckKernel {
  struct Starts {
    // Checks entry `i` against its successor, which bounds it.
    INFINI_DEVICE bool Admits(Frame frame, std::size_t i,
                              std::size_t last) const {
      IndexLimit own = limit;
      if (i == 0) {
        own.limit = 1;
      } else if (i < last) {
        const std::int64_t next = given.IndexAt(frame, i + 1);
        if (next >= 0 && next < own.limit) own.limit = next + 1;
      }
      return own.Admits(frame, given.IndexAt(frame, i));
    }

    INFINI_DEVICE void Copy(Frame frame, std::size_t i, bool is_sound) const {
      *reinterpret_cast<std::int64_t*>(checked.At(frame, i)) =
          is_sound ? given.IndexAt(frame, i) : 0;
    }

    Accessor given;
    Accessor checked;
    IndexLimit limit;
  };

  template <typename Predicate>
  INFINI_DEVICE bool ForAll(const Predicate& holds) const {
    unsigned failures = 0;
    for (std::size_t i = ThreadIndex(); i <= sequences; i += BlockSize())
      failures |= !holds(i);
    return ReduceBlock(failures, Plus()) == 0;
  }

  INFINI_DEVICE void operator()(Frame frame) const {
    const bool is_sound =
        ForAll([&](std::size_t i) {
          return queries.Admits(frame, i, sequences) &&
                 keys.Admits(frame, i, sequences);
        }) &&
        ForAll([&](std::size_t i) {
          return i == 0 ||
                 lengths.Admits(frame, keys.given.IndexAt(frame, i) -
                                           keys.given.IndexAt(frame, i - 1));
        });
    for (std::size_t i = ThreadIndex(); i <= sequences; i += BlockSize()) {
      queries.Copy(frame, i, is_sound);
      keys.Copy(frame, i, is_sound);
    }
  }

  Starts queries;
  Starts keys;
  IndexLimit lengths;
  std::size_t sequences;
};

}  // namespace

void Prepare(const FlashAttnVarlenFuncArgs& given, Kernel& kernel) {
  const Device device = given.q->device();
  const ShapeView shape = given.cu_seqlens_q->shape();
  const Tensor query_starts = kernel.Scratch(shape, DataType::kInt64, device);
  const Tensor key_starts = kernel.Scratch(shape, DataType::kInt64, device);
  FlashAttnVarlenFuncArgs args = given;
  args.cu_seqlens_q = Operand(query_starts);
  args.cu_seqlens_k = Operand(key_starts);

  const CacheMap map(args);
  const std::size_t sequences = shape[0] - 1;
  const std::size_t queries = args.q->size(0);
  const std::size_t heads = args.q->size(1);
  AddLaunch(
      kernel, {1, Geometry::WholeWarps(shape[0], kBlockSize)},
      LengthCheckKernel{
          {Accessor(given.cu_seqlens_q),
           Accessor(args.cu_seqlens_q),
           {"flash_attn_varlen_func: cu_seqlens_q", queries + 1}},
          {Accessor(given.cu_seqlens_k),
           Accessor(args.cu_seqlens_k),
           {"flash_attn_varlen_func: cu_seqlens_k", map.max_packed_keys() + 1}},
          {"flash_attn_varlen_func: cu_seqlens_k as a length",
           map.length_limit()},
          sequences});
  if (queries * heads == 0) return;

  CheckedCache cache(map);
  cache.pages.what = "flash_attn_varlen_func: block_table";
  Attention attention{Accessor(args.q).WithStartAlong(0),
                      map.PagesOf(args.k),
                      map.PagesOf(args.v),
                      Accessor(args.out).WithStartAlong(0),
                      cache,
                      Window(args),
                      true,
                      sequences,
                      queries,
                      heads,
                      heads / args.k->size(-2),
                      args.q->size(-1),
                      args.v->size(-1),
                      ScaleOf(args.softmax_scale, args.q),
                      static_cast<float>(args.softcap),
                      Accessor(args.alibi_slopes, 2)};
  attention.log_sums = Accessor(args.softmax_lse).WithStartAlong(1);
  attention.query_starts = Accessor(args.cu_seqlens_q);
  // In this order, since cuDNN may write rows that it was told to leave out.
  if (queries > kFewQueries) PrepareTiledAttention(attention, device, kernel);
  PrepareSplitAttention(attention, device, kernel);
}

}  // namespace infini::ops::gpu
