// Replaces fused.cu, for a vendor that compiles nothing at run time.
#include "eager/gpu/cache_write.h"
#include "eager/ops/fused.h"

namespace infini::ops::gpu {

FusedKernels FindFusedKernels() {
  return {.rotate_and_cache = PrepareRotateAndCache};
}

}  // namespace infini::ops::gpu
