// NVIDIA's row of the vendor table: its runtime. See runtime/gpu/vendor.h.
#ifndef RUNTIME_GPU_NVIDIA_VENDOR_RUNTIME_H_
#define RUNTIME_GPU_NVIDIA_VENDOR_RUNTIME_H_

#include <cuda_runtime_api.h>

#include "infini/rt/device.h"

#define INFINI_VENDOR(name) cuda##name

namespace infini::rt::gpu {

inline constexpr Device::Type kDeviceType = Device::Type::kNvidia;

using DeviceProperties = cudaDeviceProp;

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_NVIDIA_VENDOR_RUNTIME_H_
