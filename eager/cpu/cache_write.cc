// reshape_and_cache_flash.
#include <cstddef>
#include <cstdint>

#include "eager/cpu/loops.h"
#include "eager/cpu/simd/routines.h"
#include "eager/grid.h"
#include "eager/operators.h"

namespace infini::ops::cpu {
namespace {

// The keys' half of the write, or the values'.
struct HeadCopy {
  HeadCopy(const Operand& rows, const Operand& cache)
      : from(rows),
        to(cache),
        width(rows->size(2)),
        convert(FindConvertRoutine(cache->dtype(), rows->dtype())) {}

  Grid from;
  Grid to;
  std::size_t width;
  ConvertRoutine convert;
};

}  // namespace

void Prepare(const ReshapeAndCacheFlashArgs& args, Kernel& kernel) {
  const Grid slots(args.slot_mapping);
  const std::size_t tokens = args.slot_mapping->size(0);
  const std::size_t block_size = args.key_cache->size(1);
  kernel.Add([=, limit = args.key_cache->size(0) * block_size](Frame frame) {
    for (std::size_t token = 0; token < tokens; ++token) {
      const std::int64_t slot = slots.IndexAt(frame, token);
      if (slot >= 0) RequireIndex("slot_mapping", slot, limit);
    }
  });

  const HeadCopy keys(args.key, args.key_cache);
  const HeadCopy values(args.value, args.value_cache);
  // Split by head, so that of two tokens for one slot the later always wins.
  AddForEach(
      kernel, args.key->size(1), tokens * (keys.width + values.width),
      [=](Frame frame, std::size_t head) {
        for (std::size_t token = 0; token < tokens; ++token) {
          const std::int64_t slot = slots.IndexAt(frame, token);
          if (slot < 0) continue;
          for (const HeadCopy* copy : {&keys, &values}) {
            copy->convert(
                copy->to.At(frame, slot / block_size, slot % block_size, head),
                copy->to.stride(3), copy->from.At(frame, token, head),
                copy->from.stride(2), copy->width);
          }
        }
      });
}

}  // namespace infini::ops::cpu
