// MetaX's vendor port: its runtime. See runtime/gpu/vendor.h.
#ifndef RUNTIME_GPU_METAX_VENDOR_RUNTIME_H_
#define RUNTIME_GPU_METAX_VENDOR_RUNTIME_H_

#include <mcr/mc_runtime.h>

#include <cstddef>

#include "infini/rt/device.h"

#define INFINI_VENDOR(name) mc##name

namespace infini::rt::gpu {

inline constexpr Device::Type kDeviceType = Device::Type::kMetax;

using DeviceProperties = mcDeviceProp_t;
using PointerAttributes = mcPointerAttribute_t;

// Host memory that every device can reach.
inline auto MallocPinned(void** pointer, std::size_t bytes) {
  return mcMallocHost(pointer, bytes,
                      mcMallocHostPortable | mcMallocHostMapped);
}

inline auto Instantiate(mcGraphExec_t* exec, mcGraph_t graph) {
  return mcGraphInstantiate(exec, graph, nullptr, nullptr, 0);
}

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_METAX_VENDOR_RUNTIME_H_
