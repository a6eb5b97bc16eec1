// Replaces blas.cc, for a vendor without such a library.
#include "eager/gpu/matmul/blas.h"

namespace infini::ops::gpu {

bool BlasMatmul::IsAvailable() { return false; }

std::optional<BlasMatmul> BlasMatmul::Prepare(const MatmulProblem& /*matmul*/,
                                              const MatmulLoops& /*loops*/,
                                              Kernel& /*kernel*/) {
  return std::nullopt;
}

bool BlasMatmul::TryEnqueue(Frame /*frame*/) const { return false; }

}  // namespace infini::ops::gpu
