// NVIDIA's vendor port: changing the device for a while. cudaSetDevice cannot
// change it back without making a context there, so this uses the driver's
// stack of contexts, whose top the runtime follows. See runtime/gpu/vendor.h.
#ifndef RUNTIME_GPU_NVIDIA_VENDOR_CONTEXT_H_
#define RUNTIME_GPU_NVIDIA_VENDOR_CONTEXT_H_

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <array>
#include <atomic>

#include "runtime/gpu/contexts.h"

namespace infini::rt::gpu {

// The driver is not linked, so that the library loads without one. Its error
// codes are the runtime's.
template <typename Function>
auto FindInDriver(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  auto* const function = reinterpret_cast<Function*>(
      driver != nullptr ? dlsym(driver, name) : nullptr);
  return [function](auto... arguments) {
    return function != nullptr
               ? static_cast<cudaError_t>(function(arguments...))
               : cudaErrorInsufficientDriver;
  };
}

#define INFINI_DRIVER(name) FindInDriver<decltype(name)>(#name)

inline bool HasContext() {
  static const auto kGetCurrent = INFINI_DRIVER(cuCtxGetCurrent);
  CUcontext context = nullptr;
  return kGetCurrent(&context) == cudaSuccess && context != nullptr;
}

inline cudaError_t PushDevice(int index) {
  static const auto kInit = INFINI_DRIVER(cuInit);
  static const auto kGetDevice = INFINI_DRIVER(cuDeviceGet);
  static const auto kRetain = INFINI_DRIVER(cuDevicePrimaryCtxRetain);
  static const auto kPush = INFINI_DRIVER(cuCtxPushCurrent_v2);
  // Retained until the process ends, as the runtime's own are.
  static std::array<std::atomic<CUcontext>, kMaxDevices> primary{};
  if (index < 0 || index >= kMaxDevices) return cudaErrorInvalidDevice;
  CUcontext context = primary[index];
  if (context == nullptr) {
    CUdevice device = 0;
    if (const cudaError_t error = kInit(0U)) return error;
    if (const cudaError_t error = kGetDevice(&device, index)) return error;
    if (const cudaError_t error = kRetain(&context, device)) return error;
    primary[index] = context;
  }
  return kPush(context);
}

inline cudaError_t PopDevice(int /*previous*/) {
  static const auto kPop = INFINI_DRIVER(cuCtxPopCurrent_v2);
  CUcontext popped = nullptr;
  return kPop(&popped);
}

#undef INFINI_DRIVER

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_NVIDIA_VENDOR_CONTEXT_H_
