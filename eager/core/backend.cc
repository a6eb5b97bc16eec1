#include "eager/core/backend.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "eager/core/throw.h"

namespace infini::ops {

int DeviceCount(Device::Type type) {
  if (type == Device::Type::kCpu) return 1;
  return rt::IsBuilt(type) ? rt::Gpu::Find()->device_count() : 0;
}

void RequireDevice(Device device) {
  if (device == Device()) return;
  if (!rt::IsBuilt(device.type())) {
    std::string option(Device::StringFromType(device.type()));
    std::transform(option.begin(), option.end(), option.begin(), ::toupper);
    ThrowUnsupported("this build has no back end for ", device,
                     "; its option is WITH_", option);
  }
  const int count = DeviceCount(device.type());
  if (count == 0)
    ThrowUnsupported("there is no device ", device, ": ",
                     rt::Gpu::Find()->absence());
  if (device.index() < 0 || device.index() >= count)
    ThrowInvalid("there is no device ", device, "; the machine has ", count);
}

}  // namespace infini::ops
