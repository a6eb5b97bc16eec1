// Stands in for blas.cc, for a vendor without such a library.
#include "eager/gpu/matmul/blas.h"

namespace infini::ops::gpu {

bool BlasProduct::IsAvailable() { return false; }

std::optional<BlasProduct> BlasProduct::Prepare(const Product& /*product*/,
                                                const ProductLoops& /*loops*/,
                                                Kernel& /*kernel*/) {
  return std::nullopt;
}

bool BlasProduct::TryEnqueue(Frame /*frame*/) const { return false; }

}  // namespace infini::ops::gpu
