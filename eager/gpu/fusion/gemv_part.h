// Generates GEMVs, with what is fused before and after them.
#ifndef EAGER_GPU_FUSION_GEMV_PART_H_
#define EAGER_GPU_FUSION_GEMV_PART_H_

#include "eager/gpu/fusion/part.h"
#include "eager/ops/fused.h"

namespace infini::ops::gpu {

// A warp computes a tile of each GEMV, and then a lane for each element runs
// the epilogue. `kernel` gets any steps that must come before it.
Part GemvPart(const Computation& computation, unsigned threads, Kernel& kernel);

// See FusedKernels.
bool CanJoinGemvGroup(const MatmulProblem& matmul, bool has_norm);
void PrepareGemvGroup(const GemvGroup& group, Kernel& kernel);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_FUSION_GEMV_PART_H_
