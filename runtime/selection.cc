// Which back end and device the calling thread's calls go to.
#include <optional>
#include <stdexcept>
#include <string>

#include "infini/rt/gpu.h"
#include "infini/rt/runtime.h"
#include "runtime/back_end.h"

namespace infini::rt {
namespace {

// kCount until the thread first asks, since asking starts the GPU's driver.
thread_local Device::Type selected_type = Device::Type::kCount;

}  // namespace

bool IsBuilt(Device::Type type) {
  return type == Device::Type::kCpu ||
         (Gpu::Find() != nullptr && Gpu::Find()->type() == type);
}

void set_runtime_device_type(Device::Type type) {
  if (type >= Device::Type::kCount)
    throw std::invalid_argument("that is no device type");
  if (!IsBuilt(type)) {
    throw std::invalid_argument("this build has no back end for " +
                                std::string(Device::StringFromType(type)));
  }
  selected_type = type;
}

Device::Type runtime_device_type() {
  if (selected_type == Device::Type::kCount) {
    const Gpu* gpu = Gpu::Find();
    selected_type = gpu != nullptr && gpu->device_count() > 0
                        ? gpu->type()
                        : Device::Type::kCpu;
  }
  return selected_type;
}

BackEnd* SelectedBackEnd() {
  const Device::Type type = runtime_device_type();
  if (type == Device::Type::kCpu) return &CpuBackEnd();
  return IsBuilt(type) ? GpuBackEnd() : nullptr;
}

ScopedDevice::ScopedDevice(Device::Type type) : previous_type_(selected_type) {
  selected_type = type;
}

ScopedDevice::ScopedDevice(Device device) : ScopedDevice(device.type()) {
  int current = 0;
  if (runtime::GetDevice(&current) == runtime::kSuccess &&
      current == device.index())
    return;
  BackEnd* back_end = SelectedBackEnd();
  if (back_end == nullptr ||
      back_end->PushDevice(device.index()) != runtime::kSuccess) {
    throw std::invalid_argument("there is no device " + device.ToString());
  }
  previous_index_ = current;
}

ScopedDevice::~ScopedDevice() {
  // Only a GPU has a second device, whatever back end is selected by now.
  if (previous_index_ >= 0) GpuBackEnd()->PopDevice(previous_index_);
  selected_type = previous_type_;
}

}  // namespace infini::rt
