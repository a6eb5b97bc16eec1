#ifndef RUNTIME_GPU_UPLOAD_RING_H_
#define RUNTIME_GPU_UPLOAD_RING_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>

#include "infini/rt/runtime.h"
#include "runtime/gpu/owned.h"

namespace infini::rt::gpu {

// Pinned buffers for one device's small uploads, so that the host can run ahead
// of the stream by as many uploads as there are buffers.
class UploadRing {
 public:
  static constexpr std::size_t kBuffers = 16;
  static constexpr std::size_t kBufferBytes = std::size_t{256} << 10;

  // The current device's.
  static UploadRing& Current();

  // False if it is too large, or other streams hold every buffer. It may wait
  // for an earlier upload on `stream`, but never for another stream.
  bool TryUpload(void* to, const void* from, std::size_t bytes,
                 runtime::Stream stream);

 private:
  struct Buffer {
    std::mutex mutex;
    OwnedEvent copied = NewEvent();
    runtime::Stream stream = nullptr;  // Of its last copy.
    bool was_used = false;
  };

  UploadRing();

  std::array<Buffer, kBuffers> buffers_;
  void* pinned_ = nullptr;
  std::atomic<std::size_t> next_ = 0;
};

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_UPLOAD_RING_H_
