// A runtime with all that CUDA 12's has. See runtime/gpu/vendor.h.
#ifndef RUNTIME_GPU_FULL_VENDOR_FEATURES_H_
#define RUNTIME_GPU_FULL_VENDOR_FEATURES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "vendor_runtime.h"

namespace infini::rt::gpu {

// The most branches of a graph that run at once.
inline constexpr std::size_t kLanes = 8;
inline constexpr bool kExecSerializesLaunches = true;
inline constexpr auto kCaptureMode =
    INFINI_VENDOR(StreamCaptureModeThreadLocal);

inline bool IsNullStream(void* stream) {
  return stream == nullptr || stream == INFINI_VENDOR(StreamLegacy);
}

inline auto MallocInOrder(void** pointer, std::size_t bytes,
                          INFINI_VENDOR(Stream_t) stream) {
  return INFINI_VENDOR(MallocAsync)(pointer, bytes, stream);
}

inline auto FreeInOrder(void* pointer, INFINI_VENDOR(Stream_t) stream) {
  return INFINI_VENDOR(FreeAsync)(pointer, stream);
}

inline auto ExchangeCaptureMode(INFINI_VENDOR(StreamCaptureMode) * mode) {
  return INFINI_VENDOR(ThreadExchangeStreamCaptureMode)(mode);
}

inline auto GetCapture(INFINI_VENDOR(Stream_t) stream,
                       INFINI_VENDOR(StreamCaptureStatus) * status,
                       std::uint64_t* id, INFINI_VENDOR(Graph_t) * graph) {
  unsigned long long own = 0;  // NOLINT(google-runtime-int): CUDA's type.
  const auto error =
      INFINI_VENDOR(StreamGetCaptureInfo)(stream, status, &own, graph);
  *id = own;
  return error;
}

inline bool TryUpdate(INFINI_VENDOR(GraphExec_t) exec,
                      INFINI_VENDOR(Graph_t) graph) {
  INFINI_VENDOR(GraphExecUpdateResultInfo) why{};
  if (INFINI_VENDOR(GraphExecUpdate)(exec, graph, &why) ==
      INFINI_VENDOR(Success))
    return true;
  static_cast<void>(INFINI_VENDOR(GetLastError)());
  return false;
}

// Keeps `object` for as long as `graph`, its execs or their launches exist. It
// is released on a thread that must not call the vendor.
inline auto KeepWith(INFINI_VENDOR(Graph_t) graph,
                     std::shared_ptr<const void> object) {
  using Shared = std::shared_ptr<const void>;
  auto held = std::make_unique<Shared>(std::move(object));
  INFINI_VENDOR(UserObject_t) holder = nullptr;
  const auto error = INFINI_VENDOR(UserObjectCreate)(
      &holder, held.get(), [](void* own) { delete static_cast<Shared*>(own); },
      1, INFINI_VENDOR(UserObjectNoDestructorSync));
  if (error != INFINI_VENDOR(Success)) return error;
  static_cast<void>(held.release());  // The holder deletes it.
  const auto retain_error = INFINI_VENDOR(GraphRetainUserObject)(
      graph, holder, 1, INFINI_VENDOR(GraphUserObjectMove));
  if (retain_error != INFINI_VENDOR(Success))
    INFINI_VENDOR(UserObjectRelease)(holder, 1);
  return retain_error;
}

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_FULL_VENDOR_FEATURES_H_
