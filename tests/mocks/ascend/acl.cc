// A mock of Ascend's runtime, behind its real header.
#include <acl/acl.h>

#include <utility>

#include "tests/emulated/runtime_api.h"

namespace {

bool is_initialized = false;
thread_local bool has_device = false;

aclError FromEmulated(emuError_t error) {
  if (!has_device) return ACL_ERROR_RT_CONTEXT_NULL;
  if (error == emuErrorMemoryAllocation) return ACL_ERROR_RT_MEMORY_ALLOCATION;
  return error == emuSuccess ? ACL_SUCCESS : ACL_ERROR_RT_PARAM_INVALID;
}

emuStream_t StreamOf(aclrtStream stream) {
  return static_cast<emuStream_t>(stream);
}
emuEvent_t EventOf(aclrtEvent event) { return static_cast<emuEvent_t>(event); }

bool IsOnDevice(const void* pointer) {
  emuPointerAttributes found{};
  emuPointerGetAttributes(&found, pointer);
  return found.type == emuMemoryTypeDevice;
}

}  // namespace

aclError aclInit(const char* /*configuration*/) {
  return std::exchange(is_initialized, true) ? ACL_ERROR_REPEAT_INITIALIZE
                                             : ACL_SUCCESS;
}

const char* aclGetRecentErrMsg() { return nullptr; }

const char* aclrtGetSocName() { return "Emulated NPU"; }

aclError aclrtGetDeviceCount(uint32_t* count) {
  return emuGetDeviceCount(reinterpret_cast<int*>(count));
}

aclError aclrtSetDevice(int32_t index) {
  if (!is_initialized || emuSetDevice(index) != emuSuccess)
    return ACL_ERROR_RT_PARAM_INVALID;
  has_device = true;
  return ACL_SUCCESS;
}

aclError aclrtPointerGetAttributes(const void* pointer,
                                   aclrtPtrAttributes* attributes) {
  emuPointerAttributes found{};
  const emuError_t error = emuPointerGetAttributes(&found, pointer);
  attributes->location = {static_cast<uint32_t>(found.device),
                          IsOnDevice(pointer) ? ACL_MEM_LOCATION_TYPE_DEVICE
                                              : ACL_MEM_LOCATION_TYPE_HOST};
  return FromEmulated(
      found.type == emuMemoryTypeUnregistered ? emuErrorInvalidValue : error);
}

aclError aclrtQueryEventStatus(aclrtEvent event,
                               aclrtEventRecordedStatus* status) {
  *status = emuEventQuery(EventOf(event)) == emuSuccess
                ? ACL_EVENT_RECORDED_STATUS_COMPLETE
                : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  return FromEmulated(emuSuccess);
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream,
                                aclmdlRICaptureStatus* status,
                                aclmdlRI* /*model*/) {
  emuStreamCaptureStatus found{};
  emuGraph_t graph = nullptr;
  const emuError_t error =
      emuStreamGetCaptureInfo(StreamOf(stream), &found, nullptr, &graph);
  *status = static_cast<aclmdlRICaptureStatus>(found);
  return FromEmulated(error);
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* model) {
  emuGraph_t graph = nullptr;
  emuError_t error = emuStreamEndCapture(StreamOf(stream), &graph);
  if (error == emuSuccess)
    error = emuGraphInstantiateWithFlags(
        reinterpret_cast<emuGraphExec_t*>(model), graph, 0);
  emuGraphDestroy(graph);
  return FromEmulated(error);
}

aclError aclrtSynchronizeDevice() {
  return FromEmulated(emuDeviceSynchronize());
}

aclError aclrtGetDevice(int32_t* index) {
  return FromEmulated(emuGetDevice(index));
}

aclError aclrtMalloc(void** pointer, size_t bytes,
                     aclrtMemMallocPolicy /*policy*/) {
  return FromEmulated(bytes > 0 ? emuMalloc(pointer, bytes)
                                : emuErrorInvalidValue);
}

aclError aclrtMallocHost(void** pointer, size_t bytes) {
  return FromEmulated(emuHostAlloc(pointer, bytes, 0));
}

aclError aclrtFree(void* pointer) {
  return FromEmulated(emuFreeAtOnce(pointer));
}

aclError aclrtFreeHost(void* pointer) {
  return FromEmulated(emuFreeAtOnce(pointer));
}

aclError aclrtGetMemInfo(aclrtMemAttr /*kind*/, size_t* free, size_t* total) {
  return FromEmulated(emuMemGetInfo(free, total));
}

aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t bytes,
                     aclrtMemcpyKind /*kind*/) {
  return FromEmulated(bytes <= room
                          ? emuMemcpy(to, from, bytes, emuMemcpyDefault)
                          : emuErrorInvalidValue);
}

aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t bytes,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return FromEmulated(
      bytes <= room && kind == 2 * IsOnDevice(from) + IsOnDevice(to)
          ? emuMemcpyAsync(to, from, bytes, emuMemcpyDefault, StreamOf(stream))
          : emuErrorInvalidValue);
}

aclError aclrtMemsetAsync(void* to, size_t room, int32_t value, size_t bytes,
                          aclrtStream stream) {
  return FromEmulated(bytes <= room
                          ? emuMemsetAsync(to, value, bytes, StreamOf(stream))
                          : emuErrorInvalidValue);
}

aclError aclrtCreateStream(aclrtStream* stream) {
  return FromEmulated(emuStreamCreateWithFlags(
      reinterpret_cast<emuStream_t*>(stream), emuStreamNonBlocking));
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return FromEmulated(emuStreamDestroy(StreamOf(stream)));
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return FromEmulated(emuStreamSynchronize(StreamOf(stream)));
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return FromEmulated(emuStreamWaitEvent(StreamOf(stream), EventOf(event), 0));
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flags) {
  return FromEmulated(
      emuEventCreateWithFlags(reinterpret_cast<emuEvent_t*>(event), flags));
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return FromEmulated(emuEventDestroy(EventOf(event)));
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return FromEmulated(emuEventRecord(EventOf(event), StreamOf(stream)));
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return FromEmulated(emuEventSynchronize(EventOf(event)));
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start,
                               aclrtEvent end) {
  return FromEmulated(
      emuEventElapsedTime(milliseconds, EventOf(start), EventOf(end)));
}

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  return FromEmulated(emuStreamBeginCapture(
      StreamOf(stream), static_cast<emuStreamCaptureMode>(mode)));
}

aclError aclmdlRIExecuteAsync(aclmdlRI model, aclrtStream stream) {
  return FromEmulated(
      emuGraphLaunch(static_cast<emuGraphExec_t>(model), StreamOf(stream)));
}

aclError aclmdlRIDestroy(aclmdlRI model) {
  return FromEmulated(emuGraphExecDestroy(static_cast<emuGraphExec_t>(model)));
}
