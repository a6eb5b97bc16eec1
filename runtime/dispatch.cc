// Sends each runtime call to the calling thread's back end.
#include <cstddef>
#include <stdexcept>
#include <string>

#include "infini/rt/cpu/runtime_.h"
#include "infini/rt/runtime.h"

namespace infini::rt {
namespace {

thread_local Device::Type selected_type = Device::Type::kCpu;

}  // namespace

bool IsBuilt(Device::Type type) { return type == Device::Type::kCpu; }

void set_runtime_device_type(Device::Type type) {
  if (!IsBuilt(type)) {
    throw std::invalid_argument("this build has no back end for " +
                                std::string(Device::StringFromType(type)));
  }
  selected_type = type;
}

Device::Type runtime_device_type() { return selected_type; }

namespace runtime {

// A back end is one more case here.
#define INFINI_RT_DISPATCH(call)                \
  switch (selected_type) {                      \
    case Device::Type::kCpu:                    \
      return Runtime<Device::Type::kCpu>::call; \
    default:                                    \
      return kErrorInvalidValue;                \
  }

Error SetDevice(int index) { INFINI_RT_DISPATCH(SetDevice(index)); }
Error GetDevice(int* index) { INFINI_RT_DISPATCH(GetDevice(index)); }
Error GetDeviceCount(int* count) { INFINI_RT_DISPATCH(GetDeviceCount(count)); }
Error DeviceSynchronize() { INFINI_RT_DISPATCH(DeviceSynchronize()); }

Error Malloc(void** pointer, std::size_t bytes) {
  INFINI_RT_DISPATCH(Malloc(pointer, bytes));
}
Error MallocHost(void** pointer, std::size_t bytes) {
  INFINI_RT_DISPATCH(MallocHost(pointer, bytes));
}
Error MallocAsync(void** pointer, std::size_t bytes, Stream stream) {
  INFINI_RT_DISPATCH(MallocAsync(pointer, bytes, stream));
}
Error Free(void* pointer) { INFINI_RT_DISPATCH(Free(pointer)); }
Error FreeHost(void* pointer) { INFINI_RT_DISPATCH(FreeHost(pointer)); }
Error FreeAsync(void* pointer, Stream stream) {
  INFINI_RT_DISPATCH(FreeAsync(pointer, stream));
}
Error MemGetInfo(std::size_t* free, std::size_t* total) {
  INFINI_RT_DISPATCH(MemGetInfo(free, total));
}

Error Memcpy(void* to, const void* from, std::size_t bytes, MemcpyKind kind) {
  INFINI_RT_DISPATCH(Memcpy(to, from, bytes, kind));
}
Error MemcpyAsync(void* to, const void* from, std::size_t bytes,
                  MemcpyKind kind, Stream stream) {
  INFINI_RT_DISPATCH(MemcpyAsync(to, from, bytes, kind, stream));
}
Error Memset(void* to, int value, std::size_t bytes) {
  INFINI_RT_DISPATCH(Memset(to, value, bytes));
}
Error MemsetAsync(void* to, int value, std::size_t bytes, Stream stream) {
  INFINI_RT_DISPATCH(MemsetAsync(to, value, bytes, stream));
}

Error StreamCreate(Stream* stream) { INFINI_RT_DISPATCH(StreamCreate(stream)); }
Error StreamDestroy(Stream stream) {
  INFINI_RT_DISPATCH(StreamDestroy(stream));
}
Error StreamSynchronize(Stream stream) {
  INFINI_RT_DISPATCH(StreamSynchronize(stream));
}
Error StreamWaitEvent(Stream stream, Event event, unsigned flags) {
  INFINI_RT_DISPATCH(StreamWaitEvent(stream, event, flags));
}

Error EventCreate(Event* event) { INFINI_RT_DISPATCH(EventCreate(event)); }
Error EventCreateWithFlags(Event* event, unsigned flags) {
  INFINI_RT_DISPATCH(EventCreateWithFlags(event, flags));
}
Error EventRecord(Event event, Stream stream) {
  INFINI_RT_DISPATCH(EventRecord(event, stream));
}
Error EventQuery(Event event) { INFINI_RT_DISPATCH(EventQuery(event)); }
Error EventSynchronize(Event event) {
  INFINI_RT_DISPATCH(EventSynchronize(event));
}
Error EventDestroy(Event event) { INFINI_RT_DISPATCH(EventDestroy(event)); }
Error EventElapsedTime(float* milliseconds, Event start, Event end) {
  INFINI_RT_DISPATCH(EventElapsedTime(milliseconds, start, end));
}

}  // namespace runtime
}  // namespace infini::rt
