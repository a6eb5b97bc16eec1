// NVIDIA's vendor port: its runtime. See runtime/gpu/vendor.h.
#ifndef RUNTIME_GPU_NVIDIA_VENDOR_RUNTIME_H_
#define RUNTIME_GPU_NVIDIA_VENDOR_RUNTIME_H_

#include <cuda_runtime_api.h>

#include <cstddef>

#include "infini/rt/device.h"

#define INFINI_VENDOR(name) cuda##name

namespace infini::rt::gpu {

inline constexpr Device::Type kDeviceType = Device::Type::kNvidia;

using DeviceProperties = cudaDeviceProp;
using PointerAttributes = cudaPointerAttributes;

// Host memory that every device can reach.
inline auto MallocPinned(void** pointer, std::size_t bytes) {
  return cudaHostAlloc(pointer, bytes,
                       cudaHostAllocPortable | cudaHostAllocMapped);
}

inline auto Instantiate(cudaGraphExec_t* exec, cudaGraph_t graph) {
  return cudaGraphInstantiateWithFlags(exec, graph, 0);
}

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_NVIDIA_VENDOR_RUNTIME_H_
