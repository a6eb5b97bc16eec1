#ifndef RUNTIME_BACK_END_H_
#define RUNTIME_BACK_END_H_

#include <cstddef>

#include "infini/rt/runtime.h"

namespace infini::rt {

// The runtime's calls for one device type. Pointers to results have been
// checked, and captured work never gets here.
class BackEnd {
 public:
  using Error = runtime::Error;
  using Event = runtime::Event;
  using Stream = runtime::Stream;

  virtual Error SetDevice(int index) = 0;
  // These nest, and leave no trace on the device that was current before.
  virtual Error PushDevice(int index) { return SetDevice(index); }
  virtual Error PopDevice(int previous) { return SetDevice(previous); }
  virtual Error GetDevice(int* index) = 0;
  virtual Error GetDeviceCount(int* count) = 0;
  virtual Error DeviceSynchronize() = 0;
  virtual Device DeviceOf(const void* pointer) = 0;

  virtual Error Malloc(void** pointer, std::size_t bytes) = 0;
  virtual Error MallocHost(void** pointer, std::size_t bytes) = 0;
  virtual Error MallocAsync(void** pointer, std::size_t bytes,
                            Stream stream) = 0;
  virtual Error Free(void* pointer) = 0;
  virtual Error FreeHost(void* pointer) = 0;
  virtual Error FreeAsync(void* pointer, Stream stream) = 0;
  virtual Error MemGetInfo(std::size_t* free, std::size_t* total) = 0;

  virtual Error Memcpy(void* to, const void* from, std::size_t bytes) = 0;
  virtual Error MemcpyAsync(void* to, const void* from, std::size_t bytes,
                            Stream stream) = 0;
  virtual Error MemsetAsync(void* to, int value, std::size_t bytes,
                            Stream stream) = 0;

  virtual Error StreamCreate(Stream* stream) = 0;
  virtual Error StreamDestroy(Stream stream) = 0;
  virtual Error StreamSynchronize(Stream stream) = 0;
  virtual Error StreamWaitEvent(Stream stream, Event event, unsigned flags) = 0;

  virtual Error EventCreate(Event* event, unsigned flags) = 0;
  virtual Error EventRecord(Event event, Stream stream) = 0;
  virtual Error EventQuery(Event event) = 0;
  virtual Error EventSynchronize(Event event) = 0;
  virtual Error EventDestroy(Event event) = 0;
  virtual Error EventElapsedTime(float* milliseconds, Event start,
                                 Event end) = 0;

 protected:
  ~BackEnd() = default;
};

BackEnd& CpuBackEnd();
// Null if this build has none.
BackEnd* GpuBackEnd();

// Whether `stream` came from the CPU's StreamCreate.
bool IsCpuStream(runtime::Stream stream);

// The calling thread's choice. Null if that back end is not built.
BackEnd* SelectedBackEnd();

}  // namespace infini::rt

#endif  // RUNTIME_BACK_END_H_
