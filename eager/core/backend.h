// Finds a device's kernels. All GPUs of a build share one back end.
#ifndef EAGER_CORE_BACKEND_H_
#define EAGER_CORE_BACKEND_H_

#include <optional>

#include "eager/core/call.h"
#include "infini/rt/gpu.h"

namespace infini::ops {

using Preparer = void (*)(const Call& call, Kernel& kernel);

namespace cpu {
Preparer PreparerOf(const Operator& op);
}
namespace gpu {
// Null if the vendor lacks the operator.
Preparer PreparerOf(const Operator& op);
}  // namespace gpu

inline bool IsGpu(Device device) { return device.type() != Device::Type::kCpu; }

inline Preparer PreparerOf(const Operator& op, Device device) {
  return IsGpu(device) ? gpu::PreparerOf(op) : cpu::PreparerOf(op);
}

inline bool HasKernel(const Operator& op, Device device) {
  return !IsGpu(device) || op.foreign != nullptr ||
         gpu::PreparerOf(op) != nullptr;
}

// Rejects a device that this build or this machine lacks, and says why.
void RequireDevice(Device device);

// Makes a GPU the current device until the scope ends. A CPU needs nothing.
class DeviceScope {
 public:
  explicit DeviceScope(Device device) {
    if (IsGpu(device)) scope_.emplace(device);
  }

 private:
  std::optional<rt::ScopedDevice> scope_;
};

}  // namespace infini::ops

#endif  // EAGER_CORE_BACKEND_H_
