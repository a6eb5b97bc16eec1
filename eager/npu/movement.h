#ifndef EAGER_NPU_MOVEMENT_H_
#define EAGER_NPU_MOVEMENT_H_

#include "eager/core/call.h"
#include "eager/npu/job.h"

namespace infini::ops::npu {

// The operand's memory with a row-major `shape`.
Array ArrayOf(const Operand& operand, Tensor::ShapeView shape);

void AddJob(const Job& job, Device device, Kernel& kernel);

// Broadcasts `from`, which has the dtype of `to`.
void PrepareCopy(const Operand& from, const Operand& to, Kernel& kernel);

void PrepareFill(const Scalar& value, const Operand& to, Kernel& kernel);

}  // namespace infini::ops::npu

#endif  // EAGER_NPU_MOVEMENT_H_
