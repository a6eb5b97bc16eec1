// These runtimes are only known to set the device. See runtime/gpu/vendor.h.
#ifndef RUNTIME_GPU_LEAN_VENDOR_CONTEXT_H_
#define RUNTIME_GPU_LEAN_VENDOR_CONTEXT_H_

#include "vendor_runtime.h"

namespace infini::rt::gpu {

inline bool HasContext() { return true; }
inline auto PushDevice(int index) { return INFINI_VENDOR(SetDevice)(index); }
inline auto PopDevice(int previous) {
  return INFINI_VENDOR(SetDevice)(previous);
}

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_LEAN_VENDOR_CONTEXT_H_
