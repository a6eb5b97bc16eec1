// The calls that Iluvatar, MetaX and Moore spell as CUDA does, but for their
// prefix. The includer defines MOCK(name) to add that.
#ifndef TESTS_MOCKS_CUDA_RUNTIME_NAMES_H_
#define TESTS_MOCKS_CUDA_RUNTIME_NAMES_H_

#include "tests/emulated/runtime_api.h"

#define DOUBLE_TYPE(name) using MOCK(name) = emu##name
#define DOUBLE_VALUE(name) inline const auto MOCK(name) = emu##name
#define DOUBLE_CONSTANT(name) inline constexpr auto MOCK(name) = emu##name
#define DOUBLE_CALL(name) inline constexpr auto& MOCK(name) = emu##name

DOUBLE_TYPE(Error_t);
DOUBLE_TYPE(Stream_t);
DOUBLE_TYPE(Event_t);
DOUBLE_TYPE(Graph_t);
DOUBLE_TYPE(GraphExec_t);
DOUBLE_TYPE(StreamCaptureMode);
DOUBLE_TYPE(StreamCaptureStatus);

DOUBLE_VALUE(StreamPerThread);
DOUBLE_CONSTANT(Success);
DOUBLE_CONSTANT(ErrorMemoryAllocation);
DOUBLE_CONSTANT(MemoryTypeDevice);
DOUBLE_CONSTANT(MemoryTypeManaged);
DOUBLE_CONSTANT(MemcpyDefault);
DOUBLE_CONSTANT(StreamNonBlocking);
DOUBLE_CONSTANT(EventDisableTiming);
DOUBLE_CONSTANT(StreamCaptureModeGlobal);
DOUBLE_CONSTANT(StreamCaptureModeRelaxed);
DOUBLE_CONSTANT(StreamCaptureStatusNone);
DOUBLE_CONSTANT(StreamCaptureStatusActive);

DOUBLE_CALL(GetLastError);
DOUBLE_CALL(GetErrorString);
DOUBLE_CALL(GetDeviceCount);
DOUBLE_CALL(GetDevice);
DOUBLE_CALL(SetDevice);
DOUBLE_CALL(GetDeviceProperties);
DOUBLE_CALL(DeviceSynchronize);
DOUBLE_CALL(Malloc);
DOUBLE_CALL(Free);
DOUBLE_CALL(FreeHost);
DOUBLE_CALL(MemGetInfo);
DOUBLE_CALL(PointerGetAttributes);
DOUBLE_CALL(Memcpy);
DOUBLE_CALL(MemcpyAsync);
DOUBLE_CALL(MemsetAsync);
DOUBLE_CALL(StreamCreateWithFlags);
DOUBLE_CALL(StreamDestroy);
DOUBLE_CALL(StreamSynchronize);
DOUBLE_CALL(StreamWaitEvent);
DOUBLE_CALL(EventCreateWithFlags);
DOUBLE_CALL(EventRecord);
DOUBLE_CALL(EventQuery);
DOUBLE_CALL(EventSynchronize);
DOUBLE_CALL(EventDestroy);
DOUBLE_CALL(EventElapsedTime);
DOUBLE_CALL(StreamBeginCapture);
DOUBLE_CALL(StreamEndCapture);
DOUBLE_CALL(GraphDestroy);
DOUBLE_CALL(GraphLaunch);
DOUBLE_CALL(GraphExecDestroy);

inline emuError_t MOCK(StreamIsCapturing)(emuStream_t stream,
                                          emuStreamCaptureStatus* status) {
  emuGraph_t graph = nullptr;
  return emuStreamGetCaptureInfo(stream, status, nullptr, &graph);
}

#endif  // TESTS_MOCKS_CUDA_RUNTIME_NAMES_H_
