// Implements <infinirt.h>.
#include "runtime/c_device.h"

#include "infini/rt/runtime.h"
#include "infinirt.h"

namespace rt = infini::rt;

namespace {

thread_local infiniDevice_t current_device = INFINI_DEVICE_CPU;
thread_local int current_id = 0;

}  // namespace

infiniStatus_t infinirtInit() { return INFINI_STATUS_SUCCESS; }

infiniStatus_t infinirtGetDeviceCount(infiniDevice_t device, int* count) {
  if (count == nullptr) return INFINI_STATUS_NULL_POINTER;
  if (static_cast<unsigned>(device) >= INFINI_DEVICE_TYPE_COUNT)
    return INFINI_STATUS_DEVICE_TYPE_NOT_SUPPORTED;
  const rt::ScopedDevice scope(rt::TypeOf(device));
  if (!rt::IsBuilt(rt::TypeOf(device)) ||
      rt::runtime::GetDeviceCount(count) != rt::runtime::kSuccess) {
    *count = 0;
  }
  return INFINI_STATUS_SUCCESS;
}

infiniStatus_t infinirtSetDevice(infiniDevice_t device, int device_id) {
  if (!rt::IsBuilt(rt::TypeOf(device)))
    return INFINI_STATUS_DEVICE_TYPE_NOT_SUPPORTED;
  if (device != INFINI_DEVICE_CPU) {
    const rt::ScopedDevice scope(rt::TypeOf(device));
    if (rt::runtime::SetDevice(device_id) != rt::runtime::kSuccess)
      return INFINI_STATUS_DEVICE_NOT_FOUND;
  }
  current_device = device;
  current_id = device_id;
  return INFINI_STATUS_SUCCESS;
}

infiniStatus_t infinirtGetDevice(infiniDevice_t* device, int* device_id) {
  if (device == nullptr && device_id == nullptr)
    return INFINI_STATUS_NULL_POINTER;
  if (device != nullptr) *device = current_device;
  if (device_id != nullptr) *device_id = current_id;
  return INFINI_STATUS_SUCCESS;
}
