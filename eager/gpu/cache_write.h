#ifndef EAGER_GPU_CACHE_WRITE_H_
#define EAGER_GPU_CACHE_WRITE_H_

#include "eager/gpu/launch.h"
#include "eager/ops/operators.h"

namespace infini::ops::gpu {

inline IndexLimit SlotLimit(const Operand& cache) {
  return {"reshape_and_cache_flash: slot_mapping",
          cache->size(0) * cache->size(1)};
}

// See FusedKernels.
void PrepareRotateAndCache(const RotaryEmbeddingArgs& rotary,
                           const ReshapeAndCacheFlashArgs& write,
                           Kernel& kernel);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_CACHE_WRITE_H_
