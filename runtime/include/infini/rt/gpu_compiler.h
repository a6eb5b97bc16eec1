// Compiling kernels at run time, for the calling thread's current GPU. Failures
// throw, as in gpu.h.
#ifndef INFINI_RT_GPU_COMPILER_H_
#define INFINI_RT_GPU_COMPILER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "infini/rt/gpu.h"

namespace infini::rt {

// It takes one array of words.
class INFINI_RT_API CompiledKernel {
 public:
  // A graph that captures the launch keeps the kernel loaded. Outside a
  // capture, the caller must keep it until the work is done.
  virtual void Launch(Span<std::uint64_t> words, unsigned blocks,
                      unsigned threads, runtime::Stream stream) const = 0;

 protected:
  ~CompiledKernel() = default;
};

class INFINI_RT_API GpuCompiler {
 public:
  // Null if this build has no GPU back end.
  static GpuCompiler* Find();

  // Whether the vendor's compiler is installed, and knows the device.
  virtual bool IsAvailable() = 0;
  // The kernel `Entry` of `source`, which can include nothing. It is cached,
  // and may be asked for while anyone is capturing.
  virtual std::shared_ptr<const CompiledKernel> Compile(
      const std::string& source) = 0;
  virtual CacheCounts counts() = 0;

 protected:
  ~GpuCompiler() = default;
};

}  // namespace infini::rt

#endif  // INFINI_RT_GPU_COMPILER_H_
