#include "eager/core/packing.h"
#include "eager/core/throw.h"
#include "eager/ops/operators.h"

namespace infini::ops::gpu {

void Prepare(const GroupedLinearArgs& /*args*/, Kernel& /*kernel*/) {
  ThrowUnsupported("not implemented on a GPU");
}

std::shared_ptr<PackedStorage> AllocateQuantized(const Tensor& layout,
                                                 WeightFormat /*format*/) {
  ThrowUnsupported("quantised constants are not implemented on ",
                   layout.device());
}

}  // namespace infini::ops::gpu
