// Replaces collective_nccl.cc in a build without NCCL.
#include "eager/core/throw.h"
#include "eager/ops/collective.h"

namespace infini::ops::gpu {

void Prepare(const CollectiveProblem& collective, Kernel& kernel) {
  const auto refuse = [](const Exchange&, Address, Address, Kernel&) {
    ThrowUnsupported(
        "between GPUs it needs NVIDIA's NCCL, which this build lacks; its "
        "option is WITH_NCCL");
  };
  collective.Prepare({&Prepare, refuse}, kernel);
}

}  // namespace infini::ops::gpu
