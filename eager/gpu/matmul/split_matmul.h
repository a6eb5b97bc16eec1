#ifndef EAGER_GPU_MATMUL_SPLIT_MATMUL_H_
#define EAGER_GPU_MATMUL_SPLIT_MATMUL_H_

#include "eager/gpu/matmul/blas.h"
#include "eager/gpu/matmul/tiled_matmul.h"

namespace infini::ops::gpu {

// For a matmul of which the BLAS library can take only the weights, `b`, as
// they are. Returns false, having noted why, if it adds nothing.
bool TryPrepareSplitMatmul(const MatmulProblem& matmul, const BlasMatrix& b,
                           const TiledMatmul& tiled, Kernel& kernel);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_SPLIT_MATMUL_H_
