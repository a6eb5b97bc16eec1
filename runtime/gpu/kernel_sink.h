#ifndef RUNTIME_GPU_KERNEL_SINK_H_
#define RUNTIME_GPU_KERNEL_SINK_H_

#include "infini/rt/export.h"

namespace infini::rt::gpu {

class KernelSink;

// Where this thread's own kernels go while a graph is built or patched, and
// otherwise null. See full/submit.h.
INFINI_RT_API KernelSink*& CurrentKernelSink();

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_KERNEL_SINK_H_
