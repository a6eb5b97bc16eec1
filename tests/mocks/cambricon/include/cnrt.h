// A mock of Cambricon's runtime. Its codes are the real ones where ours differ.
#ifndef TESTS_MOCKS_CAMBRICON_INCLUDE_CNRT_H_
#define TESTS_MOCKS_CAMBRICON_INCLUDE_CNRT_H_

#include <cstddef>

#include "tests/emulated/runtime_api.h"

enum cnrtRet_t {
  cnrtSuccess = 0,
  cnrtErrorNotReady = 1,
  cnrtErrorArgsInvalid = 100006,
  cnrtErrorSysNoMem = 100010,
  cnrtErrorNoMem = 100100
};
enum cnrtMemType_t {
  cnrtMemTypeUnregistered,
  cnrtMemTypeHost,
  cnrtMemTypeDevice
};
enum cnrtMemTransDir_t { cnrtMemcpyNoDirection = 5 };
enum cnrtQueueCaptureMode_t { cnrtQueueCaptureModeRelaxed = 2 };
enum cnrtQueueCaptureStatus_t {
  cnrtQueueCaptureStatusNone,
  cnrtQueueCaptureStatusActive,
  cnrtQueueCaptureStatusInvalidated
};

using cnrtQueue_t = emuStream_t;
using cnrtNotifier_t = emuEvent_t;
using cnrtTaskTopo_t = emuGraph_t;
using cnrtTaskTopoEntity_t = emuGraphExec_t;
using cnrtDeviceProp_t = emuDeviceProp;
struct cnrtPointerAttributes_t {
  cnrtMemType_t type;
  int device;
};

#define cnrtQueuePerThread emuStreamPerThread

inline cnrtRet_t FromEmulated(emuError_t error) {
  if (error == emuErrorMemoryAllocation) return cnrtErrorNoMem;
  if (error == emuErrorNotReady) return cnrtErrorNotReady;
  return error == emuSuccess ? cnrtSuccess : cnrtErrorArgsInvalid;
}

inline const char* cnrtGetErrorStr(cnrtRet_t /*error*/) {
  return "an error of the CNRT double";
}
inline cnrtRet_t cnrtPointerGetAttributes(cnrtPointerAttributes_t* attributes,
                                          const void* pointer) {
  emuPointerAttributes found{};
  const emuError_t error = emuPointerGetAttributes(&found, pointer);
  *attributes = {static_cast<cnrtMemType_t>(found.type), found.device};
  return FromEmulated(error);
}
inline cnrtRet_t cnrtQueueIsCapturing(cnrtQueue_t queue,
                                      cnrtQueueCaptureStatus_t* status) {
  emuStreamCaptureStatus found{};
  emuGraph_t graph = nullptr;
  const emuError_t error =
      emuStreamGetCaptureInfo(queue, &found, nullptr, &graph);
  *status = static_cast<cnrtQueueCaptureStatus_t>(found);
  return FromEmulated(error);
}
inline cnrtRet_t cnrtGetLastError() { return FromEmulated(emuGetLastError()); }
inline cnrtRet_t cnrtGetDeviceCount(unsigned* count) {
  return FromEmulated(emuGetDeviceCount(reinterpret_cast<int*>(count)));
}
inline cnrtRet_t cnrtGetDevice(int* index) {
  return FromEmulated(emuGetDevice(index));
}
inline cnrtRet_t cnrtSetDevice(int index) {
  return FromEmulated(emuSetDevice(index));
}
inline cnrtRet_t cnrtSyncDevice() {
  return FromEmulated(emuDeviceSynchronize());
}
inline cnrtRet_t cnrtGetDeviceProperties(cnrtDeviceProp_t* properties,
                                         int index) {
  return FromEmulated(emuGetDeviceProperties(properties, index));
}
inline cnrtRet_t cnrtMalloc(void** pointer, std::size_t bytes) {
  return FromEmulated(emuMalloc(pointer, bytes));
}
inline cnrtRet_t cnrtHostMalloc(void** pointer, std::size_t bytes) {
  return FromEmulated(emuHostAlloc(pointer, bytes, 0));
}
inline cnrtRet_t cnrtFree(void* pointer) {
  return FromEmulated(emuFreeAtOnce(pointer));
}
inline cnrtRet_t cnrtFreeHost(void* pointer) {
  return FromEmulated(emuFreeHost(pointer));
}
inline cnrtRet_t cnrtMemGetInfo(std::size_t* free, std::size_t* total) {
  return FromEmulated(emuMemGetInfo(free, total));
}
inline cnrtRet_t cnrtMemcpy(void* to, void* from, std::size_t bytes,
                            cnrtMemTransDir_t /*direction*/) {
  return FromEmulated(emuMemcpy(to, from, bytes, emuMemcpyDefault));
}
inline cnrtRet_t cnrtMemcpyAsync_V2(void* to, void* from, std::size_t bytes,
                                    cnrtQueue_t queue,
                                    cnrtMemTransDir_t /*direction*/) {
  return FromEmulated(emuMemcpyAsync(to, from, bytes, emuMemcpyDefault, queue));
}
inline cnrtRet_t cnrtMemsetAsync(void* to, int value, std::size_t bytes,
                                 cnrtQueue_t queue) {
  return FromEmulated(emuMemsetAsync(to, value, bytes, queue));
}
inline cnrtRet_t cnrtQueueCreate(cnrtQueue_t* queue) {
  return FromEmulated(emuStreamCreateWithFlags(queue, emuStreamNonBlocking));
}
inline cnrtRet_t cnrtQueueDestroy(cnrtQueue_t queue) {
  return FromEmulated(emuStreamDestroy(queue));
}
inline cnrtRet_t cnrtQueueSync(cnrtQueue_t queue) {
  return FromEmulated(emuStreamSynchronize(queue));
}
inline cnrtRet_t cnrtQueueWaitNotifier(cnrtNotifier_t notifier,
                                       cnrtQueue_t queue, unsigned flags) {
  return FromEmulated(emuStreamWaitEvent(queue, notifier, flags));
}
inline cnrtRet_t cnrtNotifierCreate(cnrtNotifier_t* notifier) {
  return FromEmulated(emuEventCreateWithFlags(notifier, 0));
}
inline cnrtRet_t cnrtNotifierDestroy(cnrtNotifier_t notifier) {
  return FromEmulated(emuEventDestroy(notifier));
}
inline cnrtRet_t cnrtPlaceNotifier(cnrtNotifier_t notifier, cnrtQueue_t queue) {
  return FromEmulated(emuEventRecord(notifier, queue));
}
inline cnrtRet_t cnrtQueryNotifier(cnrtNotifier_t notifier) {
  return FromEmulated(emuEventQuery(notifier));
}
inline cnrtRet_t cnrtWaitNotifier(cnrtNotifier_t notifier) {
  return FromEmulated(emuEventSynchronize(notifier));
}
inline cnrtRet_t cnrtNotifierElapsedTime(cnrtNotifier_t start,
                                         cnrtNotifier_t end,
                                         float* milliseconds) {
  return FromEmulated(emuEventElapsedTime(milliseconds, start, end));
}
inline cnrtRet_t cnrtQueueBeginCapture(cnrtQueue_t queue,
                                       cnrtQueueCaptureMode_t /*mode*/) {
  return FromEmulated(
      emuStreamBeginCapture(queue, emuStreamCaptureModeRelaxed));
}
inline cnrtRet_t cnrtQueueEndCapture(cnrtQueue_t queue, cnrtTaskTopo_t* graph) {
  return FromEmulated(emuStreamEndCapture(queue, graph));
}
inline cnrtRet_t cnrtTaskTopoDestroy(cnrtTaskTopo_t graph) {
  return FromEmulated(emuGraphDestroy(graph));
}
inline cnrtRet_t cnrtTaskTopoInstantiate(cnrtTaskTopoEntity_t* exec,
                                         cnrtTaskTopo_t graph,
                                         void* /*failed_node*/, char* /*log*/,
                                         std::size_t /*log_bytes*/) {
  return FromEmulated(emuGraphInstantiateWithFlags(exec, graph, 0));
}
inline cnrtRet_t cnrtTaskTopoEntityInvoke(cnrtTaskTopoEntity_t exec,
                                          cnrtQueue_t queue) {
  return FromEmulated(emuGraphLaunch(exec, queue));
}
inline cnrtRet_t cnrtTaskTopoEntityDestroy(cnrtTaskTopoEntity_t exec) {
  return FromEmulated(emuGraphExecDestroy(exec));
}

#endif  // TESTS_MOCKS_CAMBRICON_INCLUDE_CNRT_H_
