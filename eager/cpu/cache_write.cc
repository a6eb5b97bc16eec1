#include "eager/cpu/cache_write.h"

#include "eager/cpu/loops.h"

namespace infini::ops::cpu {

CacheWrite::Half::Half(const Operand& rows, const Operand& cache)
    : from(rows),
      to(cache),
      width(rows->size(2)),
      convert(FindConvertRoutine(cache->dtype(), rows->dtype())) {}

CacheWrite::CacheWrite(const ReshapeAndCacheFlashArgs& args, Kernel& kernel)
    : slots_(args.slot_mapping),
      tokens_(args.slot_mapping->size(0)),
      block_size_(args.key_cache->size(1)),
      keys_(args.key, args.key_cache),
      values_(args.value, args.value_cache) {
  kernel.Add([slots = slots_, tokens = tokens_,
              limit = args.key_cache->size(0) * block_size_](Frame frame) {
    for (std::size_t token = 0; token < tokens; ++token) {
      const std::int64_t slot = slots.IndexAt(frame, token);
      if (slot >= 0) RequireIndex("slot_mapping", slot, limit);
    }
  });
}

void CacheWrite::operator()(Frame frame, std::size_t head) const {
  for (std::size_t token = 0; token < tokens_; ++token) {
    const std::int64_t slot = slots_.IndexAt(frame, token);
    if (slot < 0) continue;
    for (const Half* half : {&keys_, &values_}) {
      half->convert(
          half->to.At(frame, slot / block_size_, slot % block_size_, head),
          half->to.stride(3), half->from.At(frame, token, head),
          half->from.stride(2), half->width);
    }
  }
}

void Prepare(const ReshapeAndCacheFlashArgs& args, Kernel& kernel) {
  const CacheWrite write(args, kernel);
  AddForEach(kernel, args.key->size(1), write.head_cost(), write);
}

}  // namespace infini::ops::cpu
