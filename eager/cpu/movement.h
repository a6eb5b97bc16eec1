#ifndef EAGER_CPU_MOVEMENT_H_
#define EAGER_CPU_MOVEMENT_H_

#include "eager/core/call.h"

namespace infini::ops::cpu {

// Copies `from`, broadcast and converted, to `to`.
void PrepareCopy(const Operand& from, const Operand& to, Kernel& kernel);

// Copies `from` to the workspace as a row-major tensor of `dtype`.
Tensor PrepareScratchCopy(const Operand& from, DataType dtype, Kernel& kernel);

// Adds a step that reports an element of `indices` outside [0, limit).
void PrepareIndexCheck(const Operand& indices, std::size_t limit,
                       Kernel& kernel);

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_MOVEMENT_H_
