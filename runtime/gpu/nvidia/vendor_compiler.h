// NVIDIA's vendor port: compiling at run time. See runtime/gpu/vendor.h.
#ifndef RUNTIME_GPU_NVIDIA_VENDOR_COMPILER_H_
#define RUNTIME_GPU_NVIDIA_VENDOR_COMPILER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>

#include "infini/rt/containers.h"
#include "runtime/gpu/nvidia/nvrtc_library.h"
#include "runtime/gpu/owned.h"

namespace infini::rt::gpu {

// The kernel `Entry` of a source. It runs on every device with the architecture
// of the one that was current.
class Module {
 public:
  static constexpr std::size_t kMaxIdle = 256;

  static int Architecture() {
    int major = 0;
    int minor = 0;
    Require(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor,
                                   CurrentDevice()));
    Require(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor,
                                   CurrentDevice()));
    return 10 * major + minor;
  }

  // Tries it once: NVRTC may be absent, incomplete, or older than the device.
  static bool IsAvailable() {
    static std::mutex mutex;
    static auto* const answers = new std::map<int, bool>;
    const std::lock_guard lock(mutex);
    const auto [answer, is_new] = answers->try_emplace(Architecture(), true);
    try {
      if (is_new)
        nvrtc::CompileToCubin("__global__ void Entry() {}", answer->first);
    } catch (const std::runtime_error&) {
      answer->second = false;
    }
    return answer->second;
  }

  explicit Module(const std::string& source)
      : cubin_(nvrtc::CompileToCubin(source, Architecture())) {
    cudaLibrary_t library = nullptr;
    Require(cudaLibraryLoadData(&library, cubin_.data(), nullptr, nullptr, 0,
                                nullptr, nullptr, 0));
    library_.reset(library);
    Require(cudaLibraryGetKernel(&kernel_, library, "Entry"));
    // Loading is lazy, and this keeps it out of the capture that follows.
    cudaFuncAttributes attributes{};
    Require(
        cudaFuncGetAttributes(&attributes, static_cast<const void*>(kernel_)));
  }

  KernelLaunch Describe(Span<std::uint64_t> words, unsigned blocks,
                        unsigned threads) const {
    return {kernel_, words.data(), blocks, threads};
  }

 private:
  std::string cubin_;
  Owned<cudaLibrary_t, cudaLibraryUnload> library_;
  cudaKernel_t kernel_ = nullptr;
};

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_NVIDIA_VENDOR_COMPILER_H_
