// Memory, streams, events and graphs, shaped like the CUDA runtime. Each call
// goes to the back end that the calling thread has selected.
#ifndef INFINI_RT_RUNTIME_H_
#define INFINI_RT_RUNTIME_H_

#include <cstddef>

#include "infini/rt/device.h"
#include "infini/rt/export.h"

namespace infini::rt {

// Whether this build has a back end for `type`.
INFINI_RT_API bool IsBuilt(Device::Type type);

// Selects the calling thread's back end: at first a GPU if the machine has one,
// and else the CPU. Throws std::invalid_argument, and
// changes nothing, if it is not built.
INFINI_RT_API void set_runtime_device_type(Device::Type type);
INFINI_RT_API Device::Type runtime_device_type();

// Selects a back end and a device for the calling thread, until it ends.
class INFINI_RT_API ScopedDevice {
 public:
  // Keeps whichever device of that type is current.
  explicit ScopedDevice(Device::Type type);
  // Throws if there is no such device.
  explicit ScopedDevice(Device device);
  ScopedDevice(const ScopedDevice&) = delete;
  ScopedDevice& operator=(const ScopedDevice&) = delete;
  ~ScopedDevice();

 private:
  Device::Type previous_type_;
  int previous_index_ = -1;  // Negative if it was not changed.
};

namespace runtime {

using Error = int;
using MemcpyKind = int;
using Stream = void*;
using Event = void*;
using Graph = void*;
using GraphExec = void*;

// The values are CUDA's, and a GPU's other errors are passed on as they are.
inline constexpr Error kSuccess = 0;
inline constexpr Error kErrorInvalidValue = 1;
inline constexpr Error kErrorMemoryAllocation = 2;
inline constexpr Error kErrorNoDevice = 100;
inline constexpr Error kErrorStreamCaptureUnsupported = 900;
inline constexpr Error kErrorStreamCaptureInvalidated = 901;
inline constexpr Error kErrorCapturedEvent = 907;
// Ours: a kernel met an index out of range since the last synchronisation.
inline constexpr Error kErrorIndexOutOfRange = 2000;

inline constexpr MemcpyKind kMemcpyHostToHost = 0;
inline constexpr MemcpyKind kMemcpyHostToDevice = 1;
inline constexpr MemcpyKind kMemcpyDeviceToHost = 2;
inline constexpr MemcpyKind kMemcpyDeviceToDevice = 3;

// A capture concerns one stream and never hinders another, in every mode.
enum class StreamCaptureMode {
  kStreamCaptureModeGlobal,
  kStreamCaptureModeThreadLocal,
  kStreamCaptureModeRelaxed,
};

INFINI_RT_API Error SetDevice(int index);
INFINI_RT_API Error GetDevice(int* index);
INFINI_RT_API Error GetDeviceCount(int* count);
INFINI_RT_API Error DeviceSynchronize();

INFINI_RT_API Error Malloc(void** pointer, std::size_t bytes);
INFINI_RT_API Error MallocHost(void** pointer, std::size_t bytes);
INFINI_RT_API Error MallocAsync(void** pointer, std::size_t bytes,
                                Stream stream);
INFINI_RT_API Error Free(void* pointer);
INFINI_RT_API Error FreeHost(void* pointer);
INFINI_RT_API Error FreeAsync(void* pointer, Stream stream);
INFINI_RT_API Error MemGetInfo(std::size_t* free, std::size_t* total);

// The asynchronous forms are recorded when their stream is capturing.
INFINI_RT_API Error Memcpy(void* to, const void* from, std::size_t bytes,
                           MemcpyKind kind);
INFINI_RT_API Error MemcpyAsync(void* to, const void* from, std::size_t bytes,
                                MemcpyKind kind, Stream stream);
INFINI_RT_API Error Memset(void* to, int value, std::size_t bytes);
INFINI_RT_API Error MemsetAsync(void* to, int value, std::size_t bytes,
                                Stream stream);

INFINI_RT_API Error StreamCreate(Stream* stream);
INFINI_RT_API Error StreamDestroy(Stream stream);
INFINI_RT_API Error StreamSynchronize(Stream stream);
// Waiting for an event recorded in an open capture makes `stream` join it.
INFINI_RT_API Error StreamWaitEvent(Stream stream, Event event, unsigned flags);

INFINI_RT_API Error EventCreate(Event* event);
INFINI_RT_API Error EventCreateWithFlags(Event* event, unsigned flags);
INFINI_RT_API Error EventRecord(Event event, Stream stream);
INFINI_RT_API Error EventQuery(Event event);
INFINI_RT_API Error EventSynchronize(Event event);
INFINI_RT_API Error EventDestroy(Event event);
INFINI_RT_API Error EventElapsedTime(float* milliseconds, Event start,
                                     Event end);

// The null stream cannot capture. After a failed call on a capturing stream,
// StreamEndCapture gives a null graph and kErrorStreamCaptureInvalidated, and
// leaves the stream usable.
INFINI_RT_API Error StreamBeginCapture(Stream stream, StreamCaptureMode mode);
INFINI_RT_API Error StreamEndCapture(Stream stream, Graph* graph);
INFINI_RT_API Error GraphInstantiate(GraphExec* exec, Graph graph);
INFINI_RT_API Error GraphLaunch(GraphExec exec, Stream stream);
INFINI_RT_API Error GraphDestroy(Graph graph);
INFINI_RT_API Error GraphExecDestroy(GraphExec exec);

}  // namespace runtime
}  // namespace infini::rt

#endif  // INFINI_RT_RUNTIME_H_
