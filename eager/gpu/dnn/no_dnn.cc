// Replaces the rest of this folder, in a build without cuDNN's headers.
#include "eager/core/libraries.h"
#include "eager/gpu/dnn/dnn.h"
#include "runtime/gpu/vendor.h"

namespace infini::ops::gpu {

bool DnnCall::IsWanted() {
  return rt::gpu::kDeviceType == Device::Type::kNvidia &&
         LibraryScope::AllowsLibraries();
}

std::optional<DnnCall> DnnCall::Prepare(const DnnProblem& /*problem*/,
                                        int /*choice*/, Device /*device*/,
                                        Kernel& /*kernel*/) {
  NoteDnnFallback("this build did not find its headers");
  return std::nullopt;
}

bool DnnCall::TryEnqueue(Frame /*frame*/) const { return false; }

}  // namespace infini::ops::gpu
