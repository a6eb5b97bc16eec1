#include "eager/ops/padding.h"

namespace infini::ops::gpu {

void Prepare(const PadArgs& args, Kernel& kernel) {
  ForEachPadStep(args, [&](const auto& step) { Prepare(step, kernel); });
}

}  // namespace infini::ops::gpu
