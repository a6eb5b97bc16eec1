// NVIDIA's vendor port: compiling at run time. See runtime/gpu/vendor.h.
#ifndef RUNTIME_GPU_NVIDIA_VENDOR_COMPILER_H_
#define RUNTIME_GPU_NVIDIA_VENDOR_COMPILER_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>

#include "infini/rt/containers.h"
#include "runtime/gpu/nvidia/cubin_cache.h"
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

  static std::filesystem::path CacheFolder() {
    return DiskCache::UsersFolder();
  }

  // Why nothing can be compiled for the current device, or else empty.
  static std::string Absence() {
    static std::mutex mutex;
    static auto* const answers = new std::map<int, std::string>;
    const int architecture = Architecture();
    const std::lock_guard lock(mutex);
    if (!answers->contains(architecture))
      answers->emplace(architecture, nvrtc::Absence(architecture));
    return answers->at(architecture);
  }

  Module(const std::string& source, DiskCache& disk)
      : cubin_(nvrtc::FindOrCompileCubin(source, Architecture(), disk)) {
    cudaLibrary_t library = nullptr;
    RequireLoaded(cudaLibraryLoadData(&library, cubin_.data(), nullptr, nullptr,
                                      0, nullptr, nullptr, 0));
    library_.reset(library);
    RequireLoaded(cudaLibraryGetKernel(&kernel_, library, "Entry"));
    // Loading is lazy, and this keeps it out of the capture that follows.
    cudaFuncAttributes attributes{};
    RequireLoaded(
        cudaFuncGetAttributes(&attributes, static_cast<const void*>(kernel_)));
  }

  KernelLaunch Describe(Span<std::uint64_t> words, unsigned blocks,
                        unsigned threads) const {
    return {kernel_, words.data(), blocks, threads};
  }

 private:
  // A driver may be too old for what NVRTC made.
  static void RequireLoaded(cudaError_t error) {
    if (error == cudaSuccess || error == cudaErrorMemoryAllocation)
      return Require(error);
    throw CompileError(std::string("the driver cannot load its kernels: ") +
                       cudaGetErrorString(Cleared(error)));
  }

  std::string cubin_;
  Owned<cudaLibrary_t, cudaLibraryUnload> library_;
  cudaKernel_t kernel_ = nullptr;
};

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_NVIDIA_VENDOR_COMPILER_H_
