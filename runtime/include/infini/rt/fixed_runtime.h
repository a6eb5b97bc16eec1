#ifndef INFINI_RT_FIXED_RUNTIME_H_
#define INFINI_RT_FIXED_RUNTIME_H_

#include <cstddef>

#include "infini/rt/runtime.h"

namespace infini::rt::runtime {

// One back end's calls as static functions, whatever the thread has selected.
template <Device::Type kType>
struct INFINI_RT_API Runtime {
  using Error = runtime::Error;
  using Stream = runtime::Stream;
  using Event = runtime::Event;

  static constexpr Device::Type kDeviceType = kType;
  static constexpr Error kSuccess = runtime::kSuccess;
  static constexpr Error kErrorInvalidValue = runtime::kErrorInvalidValue;
  static constexpr Error kErrorMemoryAllocation =
      runtime::kErrorMemoryAllocation;
  static constexpr MemcpyKind kMemcpyHostToHost = runtime::kMemcpyHostToHost;
  static constexpr MemcpyKind kMemcpyHostToDevice =
      runtime::kMemcpyHostToDevice;
  static constexpr MemcpyKind kMemcpyDeviceToHost =
      runtime::kMemcpyDeviceToHost;
  static constexpr MemcpyKind kMemcpyDeviceToDevice =
      runtime::kMemcpyDeviceToDevice;

  // Part of the published interface; the compiler has checked the members.
  static constexpr bool Validate() { return true; }

  static Error SetDevice(int index);
  static Error GetDevice(int* index);
  static Error GetDeviceCount(int* count);
  static Error DeviceSynchronize();

  static Error Malloc(void** pointer, std::size_t bytes);
  static Error MallocHost(void** pointer, std::size_t bytes);
  static Error MallocAsync(void** pointer, std::size_t bytes, Stream stream);
  static Error Free(void* pointer);
  static Error FreeHost(void* pointer);
  static Error FreeAsync(void* pointer, Stream stream);
  static Error MemGetInfo(std::size_t* free, std::size_t* total);

  static Error Memcpy(void* to, const void* from, std::size_t bytes,
                      MemcpyKind kind);
  static Error MemcpyAsync(void* to, const void* from, std::size_t bytes,
                           MemcpyKind kind, Stream stream);
  static Error Memset(void* to, int value, std::size_t bytes);
  static Error MemsetAsync(void* to, int value, std::size_t bytes,
                           Stream stream);

  static Error StreamCreate(Stream* stream);
  static Error StreamDestroy(Stream stream);
  static Error StreamSynchronize(Stream stream);
  static Error StreamWaitEvent(Stream stream, Event event, unsigned flags);

  static Error EventCreate(Event* event);
  static Error EventCreateWithFlags(Event* event, unsigned flags);
  static Error EventRecord(Event event, Stream stream);
  static Error EventQuery(Event event);
  static Error EventSynchronize(Event event);
  static Error EventDestroy(Event event);
  static Error EventElapsedTime(float* milliseconds, Event start, Event end);
};

}  // namespace infini::rt::runtime

#endif  // INFINI_RT_FIXED_RUNTIME_H_
