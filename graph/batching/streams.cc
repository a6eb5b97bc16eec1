#include "graph/batching/streams.h"

#include <map>
#include <new>
#include <stdexcept>

#include "eager/core/backend.h"
#include "eager/core/throw.h"
#include "infini/rt/runtime.h"

namespace infini::ops::batching {
namespace {

class OwnedStream {
 public:
  explicit OwnedStream(Device device) : device_(device) {
    const DeviceScope scope(device);
    const rt::runtime::Error error = rt::runtime::StreamCreate(&stream_);
    if (error == rt::runtime::kErrorMemoryAllocation) throw std::bad_alloc();
    if (error != rt::runtime::kSuccess)
      throw std::runtime_error(
          ToText("the batcher could not create a stream on ", device,
                 ": runtime error ", static_cast<int>(error)));
  }
  OwnedStream(const OwnedStream&) = delete;
  OwnedStream& operator=(const OwnedStream&) = delete;

  ~OwnedStream() {
    try {
      const DeviceScope scope(device_);
      rt::runtime::StreamDestroy(stream_);
    } catch (...) {  // NOLINT(bugprone-empty-catch): it went with its device.
    }
  }

  rt::runtime::Stream get() const { return stream_; }

 private:
  Device device_;
  rt::runtime::Stream stream_ = nullptr;
};

}  // namespace

Handle PrivateHandle(Device device) {
  Handle handle;
  if (!IsGpu(device)) return handle;
  thread_local std::map<int, OwnedStream> streams;
  const auto entry = streams.try_emplace(device.index(), device).first;
  handle.set_stream(entry->second.get());
  return handle;
}

}  // namespace infini::ops::batching
