#ifndef EAGER_GPU_MATMUL_MATMUL_H_
#define EAGER_GPU_MATMUL_MATMUL_H_

#include <cstddef>

#include "eager/ops/matmul.h"

namespace infini::ops::gpu {

// Whether a matmul goes to MultiplyRows.
bool IsGemv(const MatmulProblem& matmul);
// The kRows that it then takes.
constexpr unsigned RowsPerWarp(std::size_t rows) { return rows == 1 ? 1 : 4; }

// Writes `out` in place of the matmul's own. Any slots will do.
void PrepareMatmul(const MatmulProblem& matmul, const Operand& out,
                   Kernel& kernel);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_MATMUL_H_
