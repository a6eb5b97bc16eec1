// The attention operators, in terms of their kernels.
#include "eager/gpu/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "eager/gpu/movement.h"
#include "eager/gpu/rotary.h"
#include "eager/ops/operators.h"
#include "infini/ops/views.h"

namespace infini::ops::gpu {
namespace {

// Writes [sequence, token, head, channel] after the cached keys, or values.
struct AppendKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    if (ItemIndex() >= items) return;
    const std::size_t row = ItemIndex() / PacksIn(width);
    const std::size_t head = row % heads;
    const std::size_t token = row / heads % tokens;
    const std::size_t sequence = row / heads / tokens;
    if (!cache.IsSound(frame, sequence)) return;
    const std::int64_t position =
        cache.map.OldEnd(frame, sequence) + static_cast<std::int64_t>(token);
    const std::int64_t page = cache.PageOf(frame, sequence, position);
    if (page < 0) return;
    const std::size_t begin = ItemIndex() % PacksIn(width) * kPackSize;
    const Run source{from.At(frame, sequence, token, head), from.stride(3),
                     width, from.dtype()};
    Run{to.At(frame, page, position % cache.map.page_size(), head),
        to.stride(3), width, to.dtype()}
        .Store(begin, source.Load(begin));
  }

  CheckedCache cache;
  Accessor from;
  Accessor to;
  std::size_t tokens;
  std::size_t heads;
  std::size_t width;
  std::size_t items;
};

void PrepareAppend(const CacheMap& map, const Operand& rows,
                   const Operand& cache, Kernel& kernel) {
  const std::size_t items =
      rows->size(0) * rows->size(1) * rows->size(2) * PacksIn(rows->size(3));
  AddLaunch(kernel, Geometry::ForItems(items),
            AppendKernel{CheckedCache(map), Accessor(rows), Accessor(cache),
                         rows->size(1), rows->size(2), rows->size(3), items});
}

// Rotates a float32 copy of `heads`, as new tokens after the cached ones.
Tensor PrepareRotated(const FlashAttnWithKvcacheArgs& args,
                      const Operand& heads, bool advances, Kernel& kernel) {
  Tensor copy = PrepareScratchCopy(heads, DataType::kFloat32, kernel);
  RotaryKernel{Accessor(args.rotary_cos),
               Accessor(args.rotary_sin),
               {"flash_attn_with_kvcache: the last position for rotary_cos",
                args.rotary_cos->size(0)},
               args.rotary_cos->size(1),
               args.rotary_interleaved,
               Accessor(args.cache_seqlens),
               args.cache_seqlens_number.value_or(0),
               advances}
      .For(Operand(copy))
      .AddTo(kernel);
  return copy;
}

void PrepareAttention(const Attention& attention, Device device,
                      Kernel& kernel) {
  if (attention.queries > kFewQueries)
    return PrepareTiledAttention(attention, device, kernel);
  PrepareSplitAttention(attention, device, kernel);
}

}  // namespace

float ScaleOf(std::optional<double> scale, const Operand& query) {
  return static_cast<float>(scale.value_or(
      1 /
      std::sqrt(std::max<double>(1, static_cast<double>(query->size(-1))))));
}

void Prepare(const ScaledDotProductAttentionArgs& args, Kernel& kernel) {
  if (args.out->numel() == 0) return;
  const auto extent = [](const Operand& operand, std::ptrdiff_t axis) {
    return static_cast<std::ptrdiff_t>(operand->ndim()) + axis >= 0
               ? operand->size(axis)
               : 1;
  };
  const auto by_position = [](const Operand& operand) {
    return Accessor(operand, 4).Transposed(1, 2);
  };
  const std::size_t sequences = extent(args.query, -4);
  const std::size_t heads = extent(args.query, -3);
  Attention attention{by_position(args.query),
                      by_position(args.key),
                      by_position(args.value),
                      by_position(args.out),
                      CheckedCache(CacheMap(sequences, args.key->size(-2))),
                      Window(args.is_causal),
                      false,
                      sequences,
                      args.query->size(-2),
                      heads,
                      heads / extent(args.key, -3),
                      args.query->size(-1),
                      args.value->size(-1),
                      ScaleOf(args.scale, args.query)};
  attention.mask = Accessor(args.attn_mask, 4);
  PrepareAttention(attention, args.out->device(), kernel);
}

void Prepare(const FlashAttnWithKvcacheArgs& args, Kernel& kernel) {
  const CacheMap map(args);
  const Window window(args);
  std::optional<Tensor> copies[2];
  Operand query = args.q;
  Operand new_keys = args.k;
  if (args.rotary_cos) {
    query = Operand(copies[0].emplace(
        PrepareRotated(args, args.q, window.is_local(), kernel)));
    new_keys =
        Operand(copies[1].emplace(PrepareRotated(args, args.k, true, kernel)));
  }
  if (new_keys) {
    PrepareAppend(map, new_keys, args.k_cache, kernel);
    PrepareAppend(map, args.v, args.v_cache, kernel);
  }

  const std::size_t heads = query->size(2);
  if (query->size(0) * query->size(1) * heads == 0) return;
  Attention attention{Accessor(query),
                      Accessor(args.k_cache),
                      Accessor(args.v_cache),
                      Accessor(args.out),
                      CheckedCache(map),
                      window,
                      true,
                      query->size(0),
                      query->size(1),
                      heads,
                      heads / args.k_cache->size(2),
                      query->size(3),
                      args.v_cache->size(3),
                      ScaleOf(args.softmax_scale, query),
                      static_cast<float>(args.softcap),
                      Accessor(args.alibi_slopes, 2)};
  attention.log_sums = Accessor(args.softmax_lse);
  attention.moves_keys = args.cache_batch_idx || args.cache_leftpad;
  PrepareAttention(attention, args.out->device(), kernel);
}

}  // namespace infini::ops::gpu
