#ifndef INFINI_RT_CPU_RUNTIME__H_
#define INFINI_RT_CPU_RUNTIME__H_

#include "infini/rt/fixed_runtime.h"

namespace infini::rt::runtime {

// Work on a CPU stream is done before its call returns, unless it is captured.
extern template struct Runtime<Device::Type::kCpu>;

}  // namespace infini::rt::runtime

#endif  // INFINI_RT_CPU_RUNTIME__H_
