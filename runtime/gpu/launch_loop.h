#ifndef RUNTIME_GPU_LAUNCH_LOOP_H_
#define RUNTIME_GPU_LAUNCH_LOOP_H_

#include <memory>

#include "infini/rt/gpu.h"

namespace infini::rt::gpu {

// The fallback for a native graph: each launch enqueues the nodes in order.
std::unique_ptr<NativeGraph> NewLaunchLoop();

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_LAUNCH_LOOP_H_
