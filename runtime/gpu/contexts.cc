#include "runtime/gpu/contexts.h"

#include <atomic>
#include <bit>

#include "runtime/gpu/vendor.h"
#include "vendor_context.h"

namespace infini::rt::gpu {
namespace {

std::atomic<std::uint64_t> devices_in_use = 0;

}  // namespace

void NoteDeviceInUse(int index) {
  if (index >= kMaxDevices) return;
  const std::uint64_t bit = std::uint64_t{1} << index;
  if ((DevicesInUse() & bit) == 0) devices_in_use |= bit;
}

std::uint64_t DevicesInUse() { return devices_in_use; }

AnyContext::AnyContext(const void* handle) {
  const std::uint64_t devices = DevicesInUse();
  void* const stream = const_cast<void*>(handle);
  if (devices == 0 || (devices & 1) != 0 || IsNullStream(stream) ||
      stream == INFINI_VENDOR(StreamPerThread) || HasContext())
    return;
  is_lent_ =
      Cleared(PushDevice(std::countr_zero(devices))) == INFINI_VENDOR(Success);
}

AnyContext::~AnyContext() {
  if (is_lent_) Cleared(PopDevice(0));
}

}  // namespace infini::rt::gpu
