// Compiling kernels at run time, for the calling thread's current GPU. Failures
// throw, as in gpu.h.
#ifndef INFINI_RT_GPU_COMPILER_H_
#define INFINI_RT_GPU_COMPILER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include "infini/rt/gpu.h"

namespace infini::rt {

// The compiler, or the driver, refused a kernel.
class INFINI_RT_API CompileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct DiskCacheCounts {
  std::size_t hits = 0;
  std::size_t misses = 0;
  std::size_t evictions = 0;
  std::size_t errors = 0;  // Entries that were refused, or could not be stored.
};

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
  // If not, counts a fallback with the reason, unless the vendor never has one.
  virtual void NoteIfAbsent() = 0;
  // The kernel `Entry` of `source`, which can include nothing. It is cached, in
  // memory and on disk, and may be asked for while anyone is capturing.
  virtual std::shared_ptr<const CompiledKernel> Compile(
      const std::string& source) = 0;
  virtual CacheCounts counts() = 0;
  virtual DiskCacheCounts disk_counts() = 0;

 protected:
  ~GpuCompiler() = default;
};

// While it lives, this thread finds the compiler absent, unless `reason` is
// empty. `reason` must outlive it.
class INFINI_RT_API WithoutCompiler {
 public:
  explicit WithoutCompiler(const std::string& reason);
  WithoutCompiler(const WithoutCompiler&) = delete;
  WithoutCompiler& operator=(const WithoutCompiler&) = delete;
  ~WithoutCompiler();

  // Null outside any.
  static const std::string* reason();

 private:
  const std::string* outer_;
};

}  // namespace infini::rt

#endif  // INFINI_RT_GPU_COMPILER_H_
