// What a family of devices provides beside a kernel for each operator.
#ifndef EAGER_BACKEND_H_
#define EAGER_BACKEND_H_

#include "eager/call.h"
#include "eager/functors.h"
#include "eager/refuse.h"
#include "infini/ops/memory.h"

namespace infini::ops {

// Devices that share one set of kernels.
enum class Family { kCpu };

// Refuses a device that this build or this machine lacks.
inline Family FamilyOf(Device device) {
  if (device.type() != Device::Type::kCpu) {
    RefuseUnsupported("this build has no back end for ", device);
  }
  if (device.index() != 0) Refuse("there is no device ", device);
  return Family::kCpu;
}

namespace cpu {

// The kernel of an operator that is declared with `@elementwise`.
void PrepareMap(Functor functor, const Operand& input, const Operand& out,
                Kernel& kernel);

}  // namespace cpu
}  // namespace infini::ops

#endif  // EAGER_BACKEND_H_
