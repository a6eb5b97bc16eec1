// The emulated vendor's runtime port. See runtime/gpu/vendor.h.
#ifndef TESTS_EMULATED_VENDOR_RUNTIME_H_
#define TESTS_EMULATED_VENDOR_RUNTIME_H_

#include <cstddef>

#include "infini/rt/device.h"
#include "tests/emulated/runtime_api.h"

#define INFINI_VENDOR(name) emu##name

namespace infini::rt::gpu {

inline constexpr Device::Type kDeviceType = Device::Type::kNvidia;

using DeviceProperties = emuDeviceProp;
using PointerAttributes = emuPointerAttributes;

// Host memory that every device can reach.
inline auto MallocPinned(void** pointer, std::size_t bytes) {
  return emuHostAlloc(pointer, bytes,
                      emuHostAllocPortable | emuHostAllocMapped);
}

inline auto Instantiate(emuGraphExec_t* exec, emuGraph_t graph) {
  return emuGraphInstantiateWithFlags(exec, graph, 0);
}

using KernelLaunch = emuKernelNodeParams;

inline auto LaunchKernel(const KernelLaunch& launch, emuStream_t stream) {
  return emuLaunch(launch.body, launch.blocks, launch.threads, stream);
}

inline auto SetKernelNode(emuGraphExec_t exec, emuGraphNode_t node,
                          const KernelLaunch& launch) {
  return emuGraphExecKernelNodeSetParams(exec, node, &launch);
}

inline auto GetFrontier(emuStream_t stream, const emuGraphNode_t** nodes,
                        std::size_t* count) {
  return emuStreamGetCaptureDependencies(stream, nodes, count);
}

}  // namespace infini::rt::gpu

#endif  // TESTS_EMULATED_VENDOR_RUNTIME_H_
