#include "graph/batching/streams.h"

#include <map>
#include <new>
#include <stdexcept>

#include "eager/core/backend.h"
#include "eager/core/throw.h"
#include "infini/ops/memory.h"
#include "infini/rt/runtime.h"

namespace infini::ops::batching {

PrivateStream::PrivateStream(Device device) : device_(device) {
  if (!IsGpu(device)) return;
  const DeviceScope scope(device);
  rt::runtime::Stream stream = nullptr;
  const rt::runtime::Error error = rt::runtime::StreamCreate(&stream);
  if (error == rt::runtime::kErrorMemoryAllocation) throw std::bad_alloc();
  if (error != rt::runtime::kSuccess)
    throw std::runtime_error(ToText("could not create a stream on ", device,
                                    ": runtime error ",
                                    static_cast<int>(error)));
  handle_.set_stream(stream);
}

PrivateStream::~PrivateStream() {
  if (!IsGpu(device_)) return;
  try {
    const DeviceScope scope(device_);
    rt::runtime::StreamDestroy(
        static_cast<rt::runtime::Stream>(handle_.stream()));
  } catch (...) {  // NOLINT(bugprone-empty-catch): it went with its device.
  }
}

void PrivateStream::DiscardFaults() const noexcept {
  try {
    if (IsGpu(device_)) Synchronize(handle_);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the first error wins.
  }
}

const PrivateStream& ThreadStream(Device device) {
  static const PrivateStream kOnHost{Device()};
  if (!IsGpu(device)) return kOnHost;
  thread_local std::map<int, PrivateStream> streams;
  return streams.try_emplace(device.index(), device).first->second;
}

}  // namespace infini::ops::batching
