// The emulated vendor's runtime: the part of CUDA's that the library uses, with
// CUDA's meanings and error codes. It does as little as CUDA promises. Work
// runs only when something waits for it, the host cannot touch device memory,
// and what a capture forbids is rejected.
#ifndef TESTS_EMULATED_RUNTIME_API_H_
#define TESTS_EMULATED_RUNTIME_API_H_

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>

enum emuError_t {
  emuSuccess = 0,
  emuErrorInvalidValue = 1,
  emuErrorMemoryAllocation = 2,
  emuErrorInvalidConfiguration = 9,
  emuErrorInvalidDevice = 101,
  emuErrorInvalidResourceHandle = 400,
  emuErrorIllegalState = 401,
  emuErrorNotReady = 600,
  emuErrorStreamCaptureUnsupported = 900,
  emuErrorStreamCaptureInvalidated = 901,
  emuErrorStreamCaptureMerge = 902,
  emuErrorStreamCaptureUnmatched = 903,
  emuErrorStreamCaptureUnjoined = 904,
  emuErrorStreamCaptureIsolation = 905,
  emuErrorStreamCaptureImplicit = 906,
  emuErrorCapturedEvent = 907,
  emuErrorStreamCaptureWrongThread = 908,
  emuErrorGraphExecUpdateFailure = 910,
};

enum emuStreamCaptureMode {
  emuStreamCaptureModeGlobal,
  emuStreamCaptureModeThreadLocal,
  emuStreamCaptureModeRelaxed
};
enum emuStreamCaptureStatus {
  emuStreamCaptureStatusNone,
  emuStreamCaptureStatusActive,
  emuStreamCaptureStatusInvalidated
};
enum emuMemoryType {
  emuMemoryTypeUnregistered,
  emuMemoryTypeHost,
  emuMemoryTypeDevice,
  emuMemoryTypeManaged
};
enum emuMemcpyKind { emuMemcpyDefault = 4 };

inline constexpr unsigned emuStreamNonBlocking = 1;
inline constexpr unsigned emuEventDisableTiming = 2;
inline constexpr unsigned emuHostAllocPortable = 1;
inline constexpr unsigned emuHostAllocMapped = 2;
inline constexpr unsigned emuUserObjectNoDestructorSync = 1;
inline constexpr unsigned emuGraphUserObjectMove = 1;

using emuStream_t = struct EmuStream*;
using emuEvent_t = struct EmuEvent*;
using emuGraph_t = struct EmuGraph*;
using emuGraphExec_t = struct EmuGraphExec*;
using emuGraphNode_t = struct EmuGraphNode*;
using emuUserObject_t = struct EmuUserObject*;

inline EmuStream* const emuStreamLegacy = reinterpret_cast<emuStream_t>(1);
inline EmuStream* const emuStreamPerThread = reinterpret_cast<emuStream_t>(2);

struct emuDeviceProp {
  char name[256];
};
struct emuPointerAttributes {
  emuMemoryType type;
  int device;
};
struct emuGraphExecUpdateResultInfo {};
struct emuKernelNodeParams {
  std::function<void()> body;
  unsigned blocks;
  unsigned threads;
};

emuError_t emuGetLastError();
const char* emuGetErrorString(emuError_t error);

emuError_t emuGetDeviceCount(int* count);
emuError_t emuGetDevice(int* index);
emuError_t emuSetDevice(int index);
emuError_t emuGetDeviceProperties(emuDeviceProp* properties, int index);
emuError_t emuDeviceSynchronize();
// The driver's stack of contexts, of which each device has one.
bool emuHasContext();
emuError_t emuPushContext(int index);
emuError_t emuPopContext();

emuError_t emuMalloc(void** pointer, std::size_t bytes);
emuError_t emuMallocAsync(void** pointer, std::size_t bytes,
                          emuStream_t stream);
emuError_t emuHostAlloc(void** pointer, std::size_t bytes, unsigned flags);
emuError_t emuFree(void* pointer);
emuError_t emuFreeAsync(void* pointer, emuStream_t stream);
// Without waiting for the work that may use it, as some vendors do.
emuError_t emuFreeAtOnce(void* pointer);
emuError_t emuFreeHost(void* pointer);
emuError_t emuMemGetInfo(std::size_t* free, std::size_t* total);
emuError_t emuPointerGetAttributes(emuPointerAttributes* attributes,
                                   const void* pointer);
emuError_t emuMemcpy(void* to, const void* from, std::size_t bytes,
                     emuMemcpyKind kind);
emuError_t emuMemcpyAsync(void* to, const void* from, std::size_t bytes,
                          emuMemcpyKind kind, emuStream_t stream);
emuError_t emuMemsetAsync(void* to, int value, std::size_t bytes,
                          emuStream_t stream);

emuError_t emuStreamCreateWithFlags(emuStream_t* stream, unsigned flags);
emuError_t emuStreamDestroy(emuStream_t stream);
emuError_t emuStreamSynchronize(emuStream_t stream);
emuError_t emuStreamWaitEvent(emuStream_t stream, emuEvent_t event,
                              unsigned flags);

emuError_t emuEventCreateWithFlags(emuEvent_t* event, unsigned flags);
emuError_t emuEventRecord(emuEvent_t event, emuStream_t stream);
emuError_t emuEventQuery(emuEvent_t event);
emuError_t emuEventSynchronize(emuEvent_t event);
emuError_t emuEventDestroy(emuEvent_t event);
emuError_t emuEventElapsedTime(float* milliseconds, emuEvent_t start,
                               emuEvent_t end);

emuError_t emuThreadExchangeStreamCaptureMode(emuStreamCaptureMode* mode);
emuError_t emuStreamBeginCapture(emuStream_t stream, emuStreamCaptureMode mode);
emuError_t emuStreamEndCapture(emuStream_t stream, emuGraph_t* graph);
emuError_t emuStreamGetCaptureInfo(
    emuStream_t stream, emuStreamCaptureStatus* status,
    unsigned long long* id,  // NOLINT(google-runtime-int)
    emuGraph_t* graph);
emuError_t emuStreamGetCaptureDependencies(emuStream_t stream,
                                           const emuGraphNode_t** nodes,
                                           std::size_t* count);
emuError_t emuGraphGetNodes(emuGraph_t graph, emuGraphNode_t* nodes,
                            std::size_t* count);
emuError_t emuGraphDestroy(emuGraph_t graph);
emuError_t emuGraphInstantiateWithFlags(emuGraphExec_t* exec, emuGraph_t graph,
                                        unsigned flags);
emuError_t emuGraphExecUpdate(emuGraphExec_t exec, emuGraph_t graph,
                              emuGraphExecUpdateResultInfo* why);
// `node` is of the graph that `exec` was instantiated from, which must exist.
emuError_t emuGraphExecKernelNodeSetParams(
    emuGraphExec_t exec, emuGraphNode_t node,
    const emuKernelNodeParams* parameters);
emuError_t emuGraphLaunch(emuGraphExec_t exec, emuStream_t stream);
emuError_t emuGraphExecDestroy(emuGraphExec_t exec);
emuError_t emuUserObjectCreate(emuUserObject_t* object, void* pointer,
                               void (*destroy)(void*), unsigned references,
                               unsigned flags);
emuError_t emuUserObjectRelease(emuUserObject_t object, unsigned references);
emuError_t emuGraphRetainUserObject(emuGraph_t graph, emuUserObject_t object,
                                    unsigned references, unsigned flags);

// Kernels, for the mocks of other vendors.
struct emuPosition {
  unsigned thread;
  unsigned block;
  unsigned block_size;
};
emuError_t emuLaunch(std::function<void()> body, unsigned blocks,
                     unsigned block_size, emuStream_t stream);
emuPosition emuGetPosition();
unsigned emuWarpWidth();
void emuBarrier();
std::uint32_t emuShuffleXor(std::uint32_t word, unsigned mask);

// What tests can see and set. Not thread-safe.
struct EmuProbe {
  std::size_t kernel_launches = 0;  // Outside captures.
  std::size_t library_matmuls = 0;
  std::size_t graph_launches = 0;
  std::size_t instantiations = 0;
  std::size_t updates = 0;
  std::size_t captures = 0;
  std::size_t patches = 0;
  std::size_t uploads = 0;  // Copies from the host, outside captures.
  std::size_t waits = 0;    // But not for an event that was done.
  std::size_t roots =
      0;  // The last instantiated graph's nodes that follow none.
  std::size_t nodes = 0;  // All of that graph's.
  std::size_t unloads = 0;
  bool refuses_updates = std::getenv("INFINI_EMULATED_NO_UPDATE") != nullptr;
  bool refuses_to_compile = false;
  // The call that brings this to zero, of those that need memory, finds none.
  int failure_countdown = 0;
  bool shortage_lasts = false;  // If set, nor do any after it.
  // Around each call that needs a context. Calls that these make do not count.
  std::function<void()> before_call;
  std::function<void()> after_call;
};
EmuProbe& emuProbe();

// What exists now.
struct EmuCensus {
  std::size_t allocations = 0;  // Of device or pinned memory.
  std::size_t streams = 0;
  std::size_t events = 0;
  std::size_t graphs = 0;
  std::size_t execs = 0;
  std::size_t user_objects = 0;
  std::size_t contexts = 0;  // A bit for each device.

  bool operator==(const EmuCensus&) const = default;
};
EmuCensus& emuCensus();
// `contexts`, for Python.
extern "C" int emuIsContextActive(int index);
// `nodes`, for Python.
extern "C" int emuLastNodeCount();

#endif  // TESTS_EMULATED_RUNTIME_API_H_
