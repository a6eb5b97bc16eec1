#include "eager/fused.h"

namespace infini::ops::gpu {

FusedKernels FindFusedKernels() { return {}; }

}  // namespace infini::ops::gpu
