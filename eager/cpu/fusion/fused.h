// The CPU's FusedKernels. Each is defined beside the kernel that it extends.
#ifndef EAGER_CPU_FUSION_FUSED_H_
#define EAGER_CPU_FUSION_FUSED_H_

#include "eager/ops/fused.h"

namespace infini::ops::cpu {

void PrepareElementwiseThenNorm(const FusedElementwise& elementwise,
                                const NormProblem& norm, Kernel& kernel);
void PrepareRotaryThenCacheWrite(const RotaryEmbeddingArgs& rotary,
                                 const ReshapeAndCacheFlashArgs& write,
                                 Kernel& kernel);

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_FUSION_FUSED_H_
