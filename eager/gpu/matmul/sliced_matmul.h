#ifndef EAGER_GPU_MATMUL_SLICED_MATMUL_H_
#define EAGER_GPU_MATMUL_SLICED_MATMUL_H_

#include "eager/ops/matmul.h"

namespace infini::ops::gpu {

// For a matmul of many rows, whose `b` has its blocks along K.
void PrepareSlicedMatmul(const MatmulProblem& matmul, Kernel& kernel);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_SLICED_MATMUL_H_
