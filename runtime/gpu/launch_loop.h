#ifndef RUNTIME_GPU_LAUNCH_LOOP_H_
#define RUNTIME_GPU_LAUNCH_LOOP_H_

#include <memory>

#include "infini/rt/gpu.h"
#include "runtime/gpu/owned.h"

namespace infini::rt::gpu {

// The fallback for a native graph: each launch enqueues the nodes in order. The
// first waits for `last_launch`, which is taken only if this succeeds.
std::unique_ptr<NativeGraph> NewLaunchLoop(OwnedEvent&& last_launch);

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_LAUNCH_LOOP_H_
