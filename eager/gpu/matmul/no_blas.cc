// Replaces blas.cc, for a vendor without such a library.
#include "eager/gpu/matmul/blas.h"

namespace infini::ops::gpu {

bool BlasMatmul::IsAvailable() { return false; }

std::optional<BlasMatmul> BlasMatmul::Prepare(const BlasProblem& /*problem*/,
                                              Device /*device*/,
                                              Kernel& /*kernel*/) {
  return std::nullopt;
}

bool BlasMatmul::TryEnqueue(Frame /*frame*/, const void* /*a*/,
                            const void* /*b*/, void* /*out*/,
                            const void* /*bias*/, float /*alpha*/) const {
  return false;
}

}  // namespace infini::ops::gpu
