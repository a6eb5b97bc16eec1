#ifndef EAGER_GPU_MOVEMENT_H_
#define EAGER_GPU_MOVEMENT_H_

#include "eager/ops/operators.h"

namespace infini::ops::gpu {

// Copies `from` to the workspace as a row-major tensor of `dtype`.
Tensor PrepareScratchCopy(const Operand& from, DataType dtype, Kernel& kernel);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MOVEMENT_H_
