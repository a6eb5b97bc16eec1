// The one way in which our own kernels are launched, on a vendor that can patch
// a graph. So the graph can tell their nodes from a library's.
#ifndef RUNTIME_GPU_FULL_SUBMIT_H_
#define RUNTIME_GPU_FULL_SUBMIT_H_

#include "runtime/gpu/kernel_sink.h"
#include "vendor_runtime.h"

namespace infini::rt::gpu {

class KernelSink {
 public:
  virtual INFINI_VENDOR(Error_t)
      Take(const KernelLaunch& launch, INFINI_VENDOR(Stream_t) stream) = 0;

 protected:
  ~KernelSink() = default;
};

inline auto Submit(const KernelLaunch& launch, INFINI_VENDOR(Stream_t) stream) {
  KernelSink* sink = CurrentKernelSink();
  return sink != nullptr ? sink->Take(launch, stream)
                         : LaunchKernel(launch, stream);
}

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_FULL_SUBMIT_H_
