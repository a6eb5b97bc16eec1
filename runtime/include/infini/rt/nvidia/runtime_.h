#ifndef INFINI_RT_NVIDIA_RUNTIME__H_
#define INFINI_RT_NVIDIA_RUNTIME__H_

#include "infini/rt/fixed_runtime.h"

namespace infini::rt::runtime {

// Streams and events are CUDA's own. Without the back end, each call fails.
extern template struct Runtime<Device::Type::kNvidia>;

}  // namespace infini::rt::runtime

#endif  // INFINI_RT_NVIDIA_RUNTIME__H_
