#ifndef EAGER_GPU_MATMUL_MATMUL_H_
#define EAGER_GPU_MATMUL_MATMUL_H_

#include "eager/ops/matmul.h"

namespace infini::ops::gpu {

// Writes `out` in place of the matmul's own. Any slots will do.
void PrepareMatmul(const MatmulProblem& matmul, const Operand& out,
                   Kernel& kernel);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_MATMUL_H_
