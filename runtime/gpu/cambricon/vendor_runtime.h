// Cambricon's vendor port: CNRT. See runtime/gpu/vendor.h.
#ifndef RUNTIME_GPU_CAMBRICON_VENDOR_RUNTIME_H_
#define RUNTIME_GPU_CAMBRICON_VENDOR_RUNTIME_H_

#include <cnrt.h>

#include <cstddef>

#include "runtime/gpu/npu/cuda_names.h"

namespace infini::rt::gpu {
namespace npu {

using Stream_t = cnrtQueue_t;
using Event_t = cnrtNotifier_t;
using Graph_t = cnrtTaskTopo_t;
using GraphExec_t = cnrtTaskTopoEntity_t;

inline auto* const StreamPerThread = cnrtQueuePerThread;

inline Error_t Translate(cnrtRet_t result) {
  if (result == cnrtErrorNoMem || result == cnrtErrorSysNoMem)
    return ErrorMemoryAllocation;
  return result == cnrtErrorNotReady ? ErrorNotReady : result;
}

inline Error_t GetLastError() { return Translate(cnrtGetLastError()); }
inline const char* GetErrorString(Error_t error) {
  return cnrtGetErrorStr(static_cast<cnrtRet_t>(error));
}

inline Error_t GetDeviceCount(int* count) {
  unsigned found = 0;
  const Error_t error = Translate(cnrtGetDeviceCount(&found));
  *count = static_cast<int>(found);
  return error;
}
inline Error_t GetDevice(int* index) { return Translate(cnrtGetDevice(index)); }
inline Error_t SetDevice(int index) { return Translate(cnrtSetDevice(index)); }
inline Error_t DeviceSynchronize() { return Translate(cnrtSyncDevice()); }
inline Error_t GetDeviceProperties(DeviceProperties* properties, int index) {
  cnrtDeviceProp_t native{};
  const Error_t error = Translate(cnrtGetDeviceProperties(&native, index));
  properties->name = native.name;
  return error;
}

inline Error_t PointerGetAttributes(PointerAttributes* attributes,
                                    const void* pointer) {
  cnrtPointerAttributes_t native{};
  const Error_t error = Translate(cnrtPointerGetAttributes(&native, pointer));
  *attributes = {
      native.type == cnrtMemTypeDevice ? MemoryTypeDevice : MemoryTypeHost,
      native.device};
  return error;
}
inline Error_t Malloc(void** pointer, std::size_t bytes) {
  *pointer = nullptr;
  return bytes == 0 ? Success : Translate(cnrtMalloc(pointer, bytes));
}
inline Error_t Free(void* pointer) {
  if (pointer == nullptr) return Success;
  PointerAttributes place{};
  if (const Error_t error = PointerGetAttributes(&place, pointer)) return error;
  if (const Error_t error = WaitForDevice(place.device)) return error;
  return Translate(cnrtFree(pointer));
}
inline Error_t FreeHost(void* pointer) {
  return Translate(cnrtFreeHost(pointer));
}
inline Error_t MemGetInfo(std::size_t* free, std::size_t* total) {
  return Translate(cnrtMemGetInfo(free, total));
}

inline Error_t MemcpyAsync(void* to, const void* from, std::size_t bytes,
                           int /*kind*/, Stream_t stream) {
  return Translate(cnrtMemcpyAsync_V2(to, const_cast<void*>(from), bytes,
                                      stream, cnrtMemcpyNoDirection));
}
inline Error_t Memcpy(void* to, const void* from, std::size_t bytes,
                      int /*kind*/) {
  if (const Error_t error = Translate(cnrtQueueSync(nullptr))) return error;
  return Translate(
      cnrtMemcpy(to, const_cast<void*>(from), bytes, cnrtMemcpyNoDirection));
}
inline Error_t MemsetAsync(void* to, int value, std::size_t bytes,
                           Stream_t stream) {
  return Translate(cnrtMemsetAsync(to, value, bytes, stream));
}

inline Error_t StreamCreateWithFlags(Stream_t* stream, unsigned /*flags*/) {
  return Translate(cnrtQueueCreate(stream));
}
inline Error_t StreamDestroy(Stream_t stream) {
  return Translate(cnrtQueueDestroy(stream));
}
inline Error_t StreamSynchronize(Stream_t stream) {
  return Translate(cnrtQueueSync(stream));
}
inline Error_t StreamWaitEvent(Stream_t stream, Event_t event,
                               unsigned /*flags*/) {
  return Translate(cnrtQueueWaitNotifier(event, stream, 0));
}

inline Error_t EventCreateWithFlags(Event_t* event, unsigned /*flags*/) {
  return Translate(cnrtNotifierCreate(event));
}
inline Error_t EventDestroy(Event_t event) {
  return Translate(cnrtNotifierDestroy(event));
}
inline Error_t EventRecord(Event_t event, Stream_t stream) {
  return Translate(cnrtPlaceNotifier(event, stream));
}
inline Error_t EventQuery(Event_t event) {
  return Translate(cnrtQueryNotifier(event));
}
inline Error_t EventSynchronize(Event_t event) {
  return Translate(cnrtWaitNotifier(event));
}
inline Error_t EventElapsedTime(float* milliseconds, Event_t start,
                                Event_t end) {
  return Translate(cnrtNotifierElapsedTime(start, end, milliseconds));
}

inline Error_t StreamBeginCapture(Stream_t stream, StreamCaptureMode /*mode*/) {
  return Translate(cnrtQueueBeginCapture(stream, cnrtQueueCaptureModeRelaxed));
}
inline Error_t StreamEndCapture(Stream_t stream, Graph_t* graph) {
  return Translate(cnrtQueueEndCapture(stream, graph));
}
inline Error_t StreamIsCapturing(Stream_t stream, StreamCaptureStatus* status) {
  cnrtQueueCaptureStatus_t native = cnrtQueueCaptureStatusNone;
  const Error_t error = Translate(cnrtQueueIsCapturing(stream, &native));
  *status = static_cast<StreamCaptureStatus>(native);
  return error;
}
inline Error_t GraphDestroy(Graph_t graph) {
  return Translate(cnrtTaskTopoDestroy(graph));
}
inline Error_t GraphLaunch(GraphExec_t exec, Stream_t stream) {
  return Translate(cnrtTaskTopoEntityInvoke(exec, stream));
}
inline Error_t GraphExecDestroy(GraphExec_t exec) {
  return Translate(cnrtTaskTopoEntityDestroy(exec));
}

}  // namespace npu

inline constexpr Device::Type kDeviceType = Device::Type::kCambricon;

inline auto MallocPinned(void** pointer, std::size_t bytes) {
  return npu::Translate(cnrtHostMalloc(pointer, bytes));
}

inline auto Instantiate(npu::GraphExec_t* exec, npu::Graph_t graph) {
  return npu::Translate(
      cnrtTaskTopoInstantiate(exec, graph, nullptr, nullptr, 0));
}

}  // namespace infini::rt::gpu

#endif  // RUNTIME_GPU_CAMBRICON_VENDOR_RUNTIME_H_
