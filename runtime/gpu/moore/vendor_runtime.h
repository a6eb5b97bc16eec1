// Moore Threads' vendor port: its runtime. See runtime/gpu/vendor.h.
#ifndef RUNTIME_GPU_MOORE_VENDOR_RUNTIME_H_
#define RUNTIME_GPU_MOORE_VENDOR_RUNTIME_H_

#include <musa_runtime.h>

#include <cstddef>

#include "infini/rt/device.h"

#define INFINI_VENDOR(name) musa##name

namespace infini::rt::gpu {

inline constexpr Device::Type kDeviceType = Device::Type::kMoore;

using DeviceProperties = musaDeviceProp;
using PointerAttributes = musaPointerAttributes;

// Host memory that every device can reach.
inline auto MallocPinned(void** pointer, std::size_t bytes) {
  return musaHostAlloc(pointer, bytes,
                       musaHostAllocPortable | musaHostAllocMapped);
}

// The SDK's versions differ in this call.
auto Instantiate(auto* exec, musaGraph_t graph) {
  if constexpr (requires { musaGraphInstantiate(exec, graph, 0); }) {
    return musaGraphInstantiate(exec, graph, 0);
  } else {
    return musaGraphInstantiate(exec, graph, nullptr, nullptr, 0);
  }
}

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_MOORE_VENDOR_RUNTIME_H_
