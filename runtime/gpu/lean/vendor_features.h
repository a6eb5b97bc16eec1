// A runtime that is only known to capture one stream and launch the result. See
// runtime/gpu/vendor.h, and full/ for what each name means.
#ifndef RUNTIME_GPU_LEAN_VENDOR_FEATURES_H_
#define RUNTIME_GPU_LEAN_VENDOR_FEATURES_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "vendor_runtime.h"

namespace infini::rt::gpu {

inline constexpr std::size_t kLanes = 1;
inline constexpr bool kExecSerializesLaunches = false;
// It forbids nothing, so no thread has to change its mode.
inline constexpr auto kCaptureMode = INFINI_VENDOR(StreamCaptureModeRelaxed);

inline bool IsNullStream(void* stream) { return stream == nullptr; }

inline auto MallocInOrder(void** pointer, std::size_t bytes,
                          INFINI_VENDOR(Stream_t) /*stream*/) {
  return INFINI_VENDOR(Malloc)(pointer, bytes);
}

inline auto FreeInOrder(void* pointer, INFINI_VENDOR(Stream_t) stream) {
  const auto error = INFINI_VENDOR(StreamSynchronize)(stream);
  return error != INFINI_VENDOR(Success) ? error : INFINI_VENDOR(Free)(pointer);
}

inline auto ExchangeCaptureMode(INFINI_VENDOR(StreamCaptureMode) * /*mode*/) {
  return INFINI_VENDOR(Success);
}

inline auto GetCapture(INFINI_VENDOR(Stream_t) stream,
                       INFINI_VENDOR(StreamCaptureStatus) * status,
                       std::uint64_t* id, INFINI_VENDOR(Graph_t) *
                       /*graph*/) {
  // The vendor cannot say, so each call counts as a capture of its own.
  static std::atomic<std::uint64_t> calls;
  *id = ++calls;
  return INFINI_VENDOR(StreamIsCapturing)(stream, status);
}

inline bool TryUpdate(INFINI_VENDOR(GraphExec_t) /*exec*/,
                      INFINI_VENDOR(Graph_t) /*graph*/) {
  return false;
}

// Nothing tells when someone else's graph ends, so this keeps it for ever.
inline auto KeepWith(INFINI_VENDOR(Graph_t) /*graph*/,
                     std::shared_ptr<const void> object) {
  static std::mutex mutex;
  static auto* const kept = new std::set<std::shared_ptr<const void>>;
  const std::lock_guard lock(mutex);
  kept->insert(std::move(object));
  return INFINI_VENDOR(Success);
}

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_LEAN_VENDOR_FEATURES_H_
