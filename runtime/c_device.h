#ifndef RUNTIME_C_DEVICE_H_
#define RUNTIME_C_DEVICE_H_

#include "infini/rt/device.h"
#include "infinicore.h"

namespace infini::rt {

// kCount for a device that only the C interface names.
constexpr Device::Type TypeOf(infiniDevice_t device) {
  if (device == INFINI_DEVICE_HYGON) return Device::Type::kHygon;
  // The two enums agree this far.
  return static_cast<unsigned>(device) <= INFINI_DEVICE_ILUVATAR
             ? static_cast<Device::Type>(device)
             : Device::Type::kCount;
}

}  // namespace infini::rt

#endif  // RUNTIME_C_DEVICE_H_
