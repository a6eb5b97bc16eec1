// What Cambricon's and Ascend's ports share. Their runtimes are unlike CUDA's,
// so each port defines CUDA's calls on its own, in the namespace `npu`.
#ifndef RUNTIME_GPU_NPU_CUDA_NAMES_H_
#define RUNTIME_GPU_NPU_CUDA_NAMES_H_

#include <string>

#include "infini/rt/device.h"

#define INFINI_VENDOR(name) ::infini::rt::gpu::npu::name

namespace infini::rt::gpu {
namespace npu {

// The vendor's own code, but for those below.
using Error_t = int;
inline constexpr Error_t Success = 0;
inline constexpr Error_t ErrorMemoryAllocation = 2;
inline constexpr Error_t ErrorNotReady = 600;

enum MemoryType { MemoryTypeHost, MemoryTypeDevice, MemoryTypeManaged };
enum StreamCaptureMode { StreamCaptureModeRelaxed };
enum StreamCaptureStatus {
  StreamCaptureStatusNone,
  StreamCaptureStatusActive,
  StreamCaptureStatusInvalidated
};

// These change nothing.
inline constexpr int MemcpyDefault = 0;
inline constexpr unsigned StreamNonBlocking = 0;
inline constexpr unsigned EventDisableTiming = 0;

inline Error_t GetDevice(int* index);
inline Error_t SetDevice(int index);
inline Error_t DeviceSynchronize();

// For the calls that, unlike CUDA's, do not wait for the work that needs them.
inline Error_t WaitForDevice(int index) {
  int current = 0;
  if (const Error_t error = GetDevice(&current)) return error;
  if (current == index) return DeviceSynchronize();
  if (const Error_t error = SetDevice(index)) return error;
  const Error_t error = DeviceSynchronize();
  SetDevice(current);
  return error;
}

}  // namespace npu

struct DeviceProperties {
  std::string name;
};

struct PointerAttributes {
  npu::MemoryType type;
  int device;
};

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_NPU_CUDA_NAMES_H_
