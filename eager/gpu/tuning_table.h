// What the tuner found better than a knob's first choice. See
// docs/gpu-check.md.
#ifndef EAGER_GPU_TUNING_TABLE_H_
#define EAGER_GPU_TUNING_TABLE_H_

#include <string_view>

namespace infini::ops::gpu {

// A row a line, as the tuner writes them: ARCHITECTURE KNOB SIZES VALUE. Only
// measured rows belong here.
inline constexpr std::string_view kTuningTable = R"(
)";

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_TUNING_TABLE_H_
