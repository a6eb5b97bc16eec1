#ifndef EAGER_GPU_CACHE_WRITE_H_
#define EAGER_GPU_CACHE_WRITE_H_

#include "eager/ops/operators.h"

namespace infini::ops::gpu {

// See FusedKernels.
void PrepareRotateAndCache(const RotaryEmbeddingArgs& rotary,
                           const ReshapeAndCacheFlashArgs& write,
                           Kernel& kernel);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_CACHE_WRITE_H_
