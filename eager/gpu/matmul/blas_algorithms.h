#ifndef EAGER_GPU_MATMUL_BLAS_ALGORITHMS_H_
#define EAGER_GPU_MATMUL_BLAS_ALGORITHMS_H_

#include <optional>

#include "eager/gpu/matmul/blas.h"

namespace infini::ops::gpu {

// For the current device. If there is none, this counts the fallback.
std::optional<BlasAlgorithm> FindBlasAlgorithm(const BlasProblem& problem);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_BLAS_ALGORITHMS_H_
