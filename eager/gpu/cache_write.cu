// Writing keys and values to a paged cache, alone or after their rotation.
#include <algorithm>
#include <cstdint>

#include "eager/core/accessor.h"
#include "eager/gpu/cache_write.h"
#include "eager/gpu/move_pack.h"
#include "eager/gpu/quantized_matrix.h"
#include "eager/gpu/reduce.h"
#include "eager/gpu/rotary.h"

namespace infini::ops::gpu {
namespace {

// A block for each token.
struct CacheWriteKernel {
  struct Half {
    Half(const Operand& rows, const Operand& cache)
        : from(rows), to(cache), width(rows->size(2)) {}

    Accessor from;
    Accessor to;
    std::size_t width;
  };

  explicit CacheWriteKernel(const ReshapeAndCacheFlashArgs& args)
      : slots(args.slot_mapping),
        limit(SlotLimit(args.key_cache)),
        tokens(args.slot_mapping->size(0)),
        heads(args.key->size(1)),
        block_size(args.key_cache->size(1)),
        halves{{args.key, args.key_cache}, {args.value, args.value_cache}} {}

  std::size_t packs_per_token() const {
    return heads * PacksIn(halves[0].width);
  }

  INFINI_DEVICE void operator()(Frame frame) const {
    const std::size_t token = BlockIndex();
    const std::int64_t slot = slots.IndexAt(frame, token);
    if (slot < 0 || !limit.Admits(frame, slot)) return;
    // Of two tokens for one slot, the later always wins.
    unsigned rivals = 0;
    for (std::size_t later = token + 1 + ThreadIndex(); later < tokens;
         later += BlockSize())
      rivals += slots.IndexAt(frame, later) == slot;
    if (token + 1 < tokens && ReduceBlock(rivals, Plus()) > 0) return;

    for (const Half& half : halves) {
      const std::size_t packs = PacksIn(half.width);
      for (std::size_t item = ThreadIndex(); item < heads * packs;
           item += BlockSize()) {
        const std::size_t head = item / packs;
        MovePack({half.to.At(frame, slot / block_size, slot % block_size, head),
                  half.to.stride(3), half.width, half.to.dtype()},
                 {half.from.At(frame, token, head), half.from.stride(2),
                  half.width, half.from.dtype()},
                 item % packs * kPackSize);
      }
    }
  }

  Accessor slots;
  IndexLimit limit;
  std::size_t tokens;
  std::size_t heads;
  std::size_t block_size;
  Half halves[2];
};

// A block for each token rotates its key and then caches it. Further blocks
// rotate the query.
struct RotateAndCacheKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    if (BlockIndex() >= tokens)
      return query.Rotate(frame, ItemIndex() - tokens * BlockSize());
    const std::size_t items = key.heads * key.pairs;
    for (std::size_t item = ThreadIndex(); item < items; item += BlockSize())
      key.Rotate(frame, BlockIndex() * items + item);
    Barrier();
    if (BlockIndex() < write.tokens) write(frame);
  }

  RotaryKernel query;
  RotaryKernel key;
  CacheWriteKernel write;
  std::size_t tokens;  // The last ones may have no slot.
};

}  // namespace

void Prepare(const ReshapeAndCacheFlashArgs& args, Kernel& kernel) {
  const CacheWriteKernel body(args);
  AddLaunch(
      kernel,
      {body.tokens, Geometry::WholeWarps(body.packs_per_token(), kBlockSize)},
      body);
}

void PrepareRotateAndCache(const RotaryEmbeddingArgs& given_rotary,
                           const ReshapeAndCacheFlashArgs& given_write,
                           Kernel& kernel) {
  const PlainOperand table(given_rotary.cos_sin_cache, kernel);
  RotaryEmbeddingArgs rotary = given_rotary;
  rotary.cos_sin_cache = table.get();
  ReshapeAndCacheFlashArgs write = given_write;
  OwnSlots<9> slots;
  for (Operand* operand :
       {&rotary.positions, &rotary.query, &rotary.key, &rotary.cos_sin_cache,
        &write.key, &write.value, &write.slot_mapping, &write.key_cache,
        &write.value_cache})
    *operand = slots.Take(*operand);
  const RotateAndCacheKernel body{RotaryKernelFor(rotary, rotary.query),
                                  RotaryKernelFor(rotary, rotary.key),
                                  CacheWriteKernel(write), write.key->size(0)};
  const unsigned threads = Geometry::WholeWarps(
      std::max(body.key.heads * body.key.pairs, body.write.packs_per_token()),
      kBlockSize);
  AddLaunch(kernel,
            {body.tokens + DivideUp(body.query.items, threads), threads}, body,
            slots);
}

}  // namespace infini::ops::gpu
