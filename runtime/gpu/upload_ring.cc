#include "runtime/gpu/upload_ring.h"

#include <cstring>

namespace infini::rt::gpu {

UploadRing& UploadRing::Current() {
  struct Entry {
    std::mutex mutex;
    UploadRing* ring = nullptr;  // Never destroyed: copies may outlive main.
  };
  static std::array<Entry, kMaxDevices> entries;
  Entry& entry = entries.at(CurrentDevice());
  const std::lock_guard lock(entry.mutex);
  if (entry.ring == nullptr) entry.ring = new UploadRing;
  return *entry.ring;
}

UploadRing::UploadRing() {
  const OutsideCapture scope;
  Require(MallocPinned(&pinned_, kBuffers * kBufferBytes));
}

bool UploadRing::TryUpload(void* to, const void* from, std::size_t bytes,
                           runtime::Stream stream) {
  if (bytes > kBufferBytes) return false;
  // Another thread's capture may forbid looking at events.
  const OutsideCapture scope;
  for (std::size_t tries = 0; tries < kBuffers; ++tries) {
    const std::size_t index = next_++ % kBuffers;
    Buffer& buffer = buffers_[index];
    const std::unique_lock lock(buffer.mutex, std::try_to_lock);
    if (!lock) continue;
    if (buffer.was_used && buffer.stream == stream) {
      Require(INFINI_VENDOR(EventSynchronize)(buffer.copied.get()));
    } else if (buffer.was_used &&
               Cleared(INFINI_VENDOR(EventQuery)(buffer.copied.get())) !=
                   INFINI_VENDOR(Success)) {
      continue;
    }
    void* pinned = static_cast<std::byte*>(pinned_) + index * kBufferBytes;
    std::memcpy(pinned, from, bytes);
    Require(INFINI_VENDOR(MemcpyAsync)(
        to, pinned, bytes, INFINI_VENDOR(MemcpyDefault), Native(stream)));
    Require(INFINI_VENDOR(EventRecord)(buffer.copied.get(), Native(stream)));
    buffer.stream = stream;
    buffer.was_used = true;
    return true;
  }
  return false;
}

}  // namespace infini::rt::gpu
