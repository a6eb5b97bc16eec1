// CUDA makes a context, of about 0.5 GiB, on the current device at a thread's
// first call of almost any kind. That is device 0 unless the thread chose
// another, so a process that uses only other devices has to take care.
#ifndef RUNTIME_GPU_CONTEXTS_H_
#define RUNTIME_GPU_CONTEXTS_H_

#include <cstdint>

#include "infini/rt/export.h"

namespace infini::rt::gpu {

inline constexpr int kMaxDevices = 64;

void NoteDeviceInUse(int index);
// A bit for each.
std::uint64_t DevicesInUse();

// For a call on a stream, an event or a pointer, which any context can make. If
// the thread has none, this lends it that of a device in use.
class INFINI_RT_API AnyContext {
 public:
  // A null stream means the current device's, so that gets no other.
  explicit AnyContext(const void* handle);
  AnyContext(const AnyContext&) = delete;
  AnyContext& operator=(const AnyContext&) = delete;
  ~AnyContext();

 private:
  bool is_lent_ = false;
};

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_CONTEXTS_H_
