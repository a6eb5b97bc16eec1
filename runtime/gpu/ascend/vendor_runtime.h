// Ascend's vendor port: ACL. See runtime/gpu/vendor.h.
#ifndef RUNTIME_GPU_ASCEND_VENDOR_RUNTIME_H_
#define RUNTIME_GPU_ASCEND_VENDOR_RUNTIME_H_

#include <acl/acl.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "runtime/gpu/npu/cuda_names.h"

namespace infini::rt::gpu {
namespace npu {

using Stream_t = aclrtStream;
using Event_t = aclrtEvent;
// A capture gives a model that can be launched, so a graph and its exec share
// it.
using Graph_t = std::shared_ptr<void>*;
using GraphExec_t = Graph_t;

// ACL has no such stream, and this is the address of none.
inline void* const StreamPerThread = reinterpret_cast<void*>(1);

inline aclError Initialize() {
  static const aclError kResult = aclInit(nullptr);
  return kResult == ACL_ERROR_REPEAT_INITIALIZE ? ACL_SUCCESS : kResult;
}

// Calls `function` on a thread that has a device, which at first none has.
template <typename Function, typename... Arguments>
Error_t Call(Function function, Arguments... arguments) {
  aclError error = Initialize();
  std::int32_t index = 0;
  if (error == ACL_SUCCESS && aclrtGetDevice(&index) != ACL_SUCCESS)
    error = aclrtSetDevice(0);
  if (error == ACL_SUCCESS) error = function(arguments...);
  return error == ACL_ERROR_RT_MEMORY_ALLOCATION ? ErrorMemoryAllocation
                                                 : error;
}

inline Error_t GetLastError() { return Success; }
inline const char* GetErrorString(Error_t error) {
  const char* detail = aclGetRecentErrMsg();
  thread_local std::string text;
  text = "ACL error " + std::to_string(error);
  if (detail != nullptr) text.append(": ").append(detail);
  return text.c_str();
}

inline Error_t GetDeviceCount(int* count) {
  std::uint32_t found = 0;
  aclError error = Initialize();
  if (error == ACL_SUCCESS) error = aclrtGetDeviceCount(&found);
  *count = static_cast<int>(found);
  return error;
}
inline Error_t GetDevice(int* index) { return Call(aclrtGetDevice, index); }
inline Error_t SetDevice(int index) {
  const aclError error = Initialize();
  return error != ACL_SUCCESS ? error : aclrtSetDevice(index);
}
inline Error_t DeviceSynchronize() { return Call(aclrtSynchronizeDevice); }
inline Error_t GetDeviceProperties(DeviceProperties* properties,
                                   int /*index*/) {
  return Call([&] {
    const char* name = aclrtGetSocName();
    properties->name = name != nullptr ? name : "Ascend";
    return ACL_SUCCESS;
  });
}

inline Error_t PointerGetAttributes(PointerAttributes* attributes,
                                    const void* pointer) {
  aclrtPtrAttributes native{};
  const Error_t error = Call(aclrtPointerGetAttributes, pointer, &native);
  const bool on_device =
      error == Success && native.location.type == ACL_MEM_LOCATION_TYPE_DEVICE;
  *attributes = {on_device ? MemoryTypeDevice : MemoryTypeHost,
                 static_cast<int>(native.location.id)};
  return error;
}
inline Error_t Malloc(void** pointer, std::size_t bytes) {
  *pointer = nullptr;
  return bytes == 0
             ? Success
             : Call(aclrtMalloc, pointer, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
}
inline Error_t Free(void* pointer) {
  if (pointer == nullptr) return Success;
  PointerAttributes place{};
  if (const Error_t error = PointerGetAttributes(&place, pointer)) return error;
  if (const Error_t error = WaitForDevice(place.device)) return error;
  return Call(aclrtFree, pointer);
}
inline Error_t FreeHost(void* pointer) {
  return pointer == nullptr ? Success : Call(aclrtFreeHost, pointer);
}
inline Error_t MemGetInfo(std::size_t* free, std::size_t* total) {
  return Call(aclrtGetMemInfo, ACL_HBM_MEM, free, total);
}

inline aclrtMemcpyKind DirectionOf(const void* to, const void* from) {
  const auto is_on_device = [](const void* pointer) {
    PointerAttributes place{};
    PointerGetAttributes(&place, pointer);
    return place.type == MemoryTypeDevice;
  };
  if (is_on_device(from))
    return is_on_device(to) ? ACL_MEMCPY_DEVICE_TO_DEVICE
                            : ACL_MEMCPY_DEVICE_TO_HOST;
  return is_on_device(to) ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_HOST_TO_HOST;
}
inline Error_t MemcpyAsync(void* to, const void* from, std::size_t bytes,
                           int /*kind*/, Stream_t stream) {
  return Call(aclrtMemcpyAsync, to, bytes, from, bytes, DirectionOf(to, from),
              stream);
}
inline Error_t Memcpy(void* to, const void* from, std::size_t bytes,
                      int /*kind*/) {
  if (const Error_t error = Call(aclrtSynchronizeStream, nullptr)) return error;
  return Call(aclrtMemcpy, to, bytes, from, bytes, DirectionOf(to, from));
}
inline Error_t MemsetAsync(void* to, int value, std::size_t bytes,
                           Stream_t stream) {
  return Call(aclrtMemsetAsync, to, bytes, value, bytes, stream);
}

inline Error_t StreamCreateWithFlags(Stream_t* stream, unsigned /*flags*/) {
  return Call(aclrtCreateStream, stream);
}
inline Error_t StreamDestroy(Stream_t stream) {
  return Call(aclrtDestroyStream, stream);
}
inline Error_t StreamSynchronize(Stream_t stream) {
  return Call(aclrtSynchronizeStream, stream);
}
inline Error_t StreamWaitEvent(Stream_t stream, Event_t event,
                               unsigned /*flags*/) {
  return Call(aclrtStreamWaitEvent, stream, event);
}

// Only this kind of event may be recorded again.
inline Error_t EventCreateWithFlags(Event_t* event, unsigned /*flags*/) {
  return Call(aclrtCreateEventExWithFlag, event,
              ACL_EVENT_SYNC | ACL_EVENT_TIME_LINE);
}
inline Error_t EventDestroy(Event_t event) {
  return Call(aclrtDestroyEvent, event);
}
inline Error_t EventRecord(Event_t event, Stream_t stream) {
  return Call(aclrtRecordEvent, event, stream);
}
inline Error_t EventQuery(Event_t event) {
  aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  if (const Error_t error = Call(aclrtQueryEventStatus, event, &status))
    return error;
  return status == ACL_EVENT_RECORDED_STATUS_COMPLETE ? Success : ErrorNotReady;
}
inline Error_t EventSynchronize(Event_t event) {
  return Call(aclrtSynchronizeEvent, event);
}
inline Error_t EventElapsedTime(float* milliseconds, Event_t start,
                                Event_t end) {
  return Call(aclrtEventElapsedTime, milliseconds, start, end);
}

inline Error_t StreamBeginCapture(Stream_t stream, StreamCaptureMode /*mode*/) {
  return Call(aclmdlRICaptureBegin, stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
}
inline Error_t StreamEndCapture(Stream_t stream, Graph_t* graph) {
  aclmdlRI model = nullptr;
  if (const Error_t error = Call(aclmdlRICaptureEnd, stream, &model))
    return error;
  int device = 0;
  GetDevice(&device);
  *graph = new std::shared_ptr<void>(model, [device](aclmdlRI unused) {
    WaitForDevice(device);
    Call(aclmdlRIDestroy, unused);
  });
  return Success;
}
inline Error_t StreamIsCapturing(Stream_t stream, StreamCaptureStatus* status) {
  aclmdlRICaptureStatus native = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  aclmdlRI model = nullptr;
  const Error_t error = Call(aclmdlRICaptureGetInfo, stream, &native, &model);
  *status = static_cast<StreamCaptureStatus>(native);
  return error;
}
inline Error_t GraphDestroy(Graph_t graph) {
  delete graph;
  return Success;
}
inline Error_t GraphLaunch(GraphExec_t exec, Stream_t stream) {
  return Call(aclmdlRIExecuteAsync, exec->get(), stream);
}
inline Error_t GraphExecDestroy(GraphExec_t exec) { return GraphDestroy(exec); }

}  // namespace npu

inline constexpr Device::Type kDeviceType = Device::Type::kAscend;

inline auto MallocPinned(void** pointer, std::size_t bytes) {
  return npu::Call(aclrtMallocHost, pointer, bytes);
}

inline auto Instantiate(npu::GraphExec_t* exec, npu::Graph_t graph) {
  *exec = new std::shared_ptr<void>(*graph);
  return npu::Success;
}

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_ASCEND_VENDOR_RUNTIME_H_
