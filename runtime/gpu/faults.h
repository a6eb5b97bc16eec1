// The slots in which kernels report bad indices to the host.
#ifndef RUNTIME_GPU_FAULTS_H_
#define RUNTIME_GPU_FAULTS_H_

#include <optional>

#include "infini/rt/gpu.h"

namespace infini::rt::gpu {

// Streams hash into a fixed table, so one's fault is rarely reported to
// another.
Fault* FaultOf(runtime::Stream stream);

// Each returns a fault and clears it. Call them once the work is done.
std::optional<Fault> TakeFault(runtime::Stream stream);
std::optional<Fault> TakeAnyFault();

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_FAULTS_H_
