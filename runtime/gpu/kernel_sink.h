#ifndef RUNTIME_GPU_KERNEL_SINK_H_
#define RUNTIME_GPU_KERNEL_SINK_H_

#include "infini/rt/export.h"

namespace infini::rt::gpu {

class KernelSink;

// Where this thread's own kernels go while a graph is built or patched, and
// otherwise null. See full/submit.h.
INFINI_RT_API KernelSink*& CurrentKernelSink();

// A step that chooses at launch between a library and a kernel of ours calls
// this first, so that it is never patched. A patch issues the step again
// outside any capture, where a call to a library would really run.
INFINI_RT_API void MayCallLibrary();
// Whether this thread has called that since it last asked.
bool TakeMayCallLibrary();

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_KERNEL_SINK_H_
