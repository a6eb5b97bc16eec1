// Constants of kernels that only a measurement on the device can choose.
#ifndef EAGER_GPU_TUNING_H_
#define EAGER_GPU_TUNING_H_

#include <cstddef>
#include <initializer_list>
#include <string_view>

namespace infini::ops::gpu {

// The value of `knob`, such as "gemv.warps", for a problem of these sizes on
// the current device: one of `choices`, and the first unless the tuner found
// better. Each must give a right result. Call it while preparing, never at a
// launch.
int Tuned(std::string_view knob, std::initializer_list<std::size_t> sizes,
          std::initializer_list<int> choices);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_TUNING_H_
