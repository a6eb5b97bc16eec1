// The calls that Iluvatar, MetaX and Moore spell as CUDA does, but for their
// prefix. The includer defines MOCK(name) to add that.
#ifndef TESTS_MOCKS_CUDA_RUNTIME_NAMES_H_
#define TESTS_MOCKS_CUDA_RUNTIME_NAMES_H_

#include "tests/emulated/runtime_api.h"

#define MOCK_TYPE(name) using MOCK(name) = emu##name
#define MOCK_VALUE(name) inline const auto MOCK(name) = emu##name
#define MOCK_CONSTANT(name) inline constexpr auto MOCK(name) = emu##name
#define MOCK_CALL(name) inline constexpr auto& MOCK(name) = emu##name

MOCK_TYPE(Error_t);
MOCK_TYPE(Stream_t);
MOCK_TYPE(Event_t);
MOCK_TYPE(Graph_t);
MOCK_TYPE(GraphExec_t);
MOCK_TYPE(StreamCaptureMode);
MOCK_TYPE(StreamCaptureStatus);

MOCK_VALUE(StreamPerThread);
MOCK_CONSTANT(Success);
MOCK_CONSTANT(ErrorMemoryAllocation);
MOCK_CONSTANT(MemoryTypeDevice);
MOCK_CONSTANT(MemoryTypeManaged);
MOCK_CONSTANT(MemcpyDefault);
MOCK_CONSTANT(StreamNonBlocking);
MOCK_CONSTANT(EventDisableTiming);
MOCK_CONSTANT(StreamCaptureModeGlobal);
MOCK_CONSTANT(StreamCaptureModeRelaxed);
MOCK_CONSTANT(StreamCaptureStatusNone);
MOCK_CONSTANT(StreamCaptureStatusActive);

MOCK_CALL(GetLastError);
MOCK_CALL(GetErrorString);
MOCK_CALL(GetDeviceCount);
MOCK_CALL(GetDevice);
MOCK_CALL(SetDevice);
MOCK_CALL(GetDeviceProperties);
MOCK_CALL(DeviceSynchronize);
MOCK_CALL(Malloc);
MOCK_CALL(Free);
MOCK_CALL(FreeHost);
MOCK_CALL(MemGetInfo);
MOCK_CALL(PointerGetAttributes);
MOCK_CALL(Memcpy);
MOCK_CALL(MemcpyAsync);
MOCK_CALL(MemsetAsync);
MOCK_CALL(StreamCreateWithFlags);
MOCK_CALL(StreamDestroy);
MOCK_CALL(StreamSynchronize);
MOCK_CALL(StreamWaitEvent);
MOCK_CALL(EventCreateWithFlags);
MOCK_CALL(EventRecord);
MOCK_CALL(EventQuery);
MOCK_CALL(EventSynchronize);
MOCK_CALL(EventDestroy);
MOCK_CALL(EventElapsedTime);
MOCK_CALL(StreamBeginCapture);
MOCK_CALL(StreamEndCapture);
MOCK_CALL(GraphDestroy);
MOCK_CALL(GraphLaunch);
MOCK_CALL(GraphExecDestroy);

inline emuError_t MOCK(StreamIsCapturing)(emuStream_t stream,
                                          emuStreamCaptureStatus* status) {
  emuGraph_t graph = nullptr;
  return emuStreamGetCaptureInfo(stream, status, nullptr, &graph);
}

#endif  // TESTS_MOCKS_CUDA_RUNTIME_NAMES_H_
