// Stands in for libcuda.so.1 in plan_with_cudnn. cuDNN compiles attention with
// no GPU, but then loads the result, which this pretends to do.
#include <cstdio>

namespace {

constexpr int kNoDevice = 100;
char object;

}  // namespace

#define INFINI_FAILS(name) \
  int cu##name() { return kNoDevice; }

extern "C" {

int cuLibraryLoadData(void** library) {
  *library = &object;
  return 0;
}

int cuLibraryGetKernel(void** kernel, void* /*library*/, const char* name) {
  std::printf("compiled %s, ", name);
  *kernel = &object;
  return 0;
}

int cuLibraryUnload() { return 0; }

int cuGetErrorString(int /*error*/, const char** text) {
  *text = "the driver is a mock";
  return 0;
}

// cuDNN wants to find these too.
INFINI_FAILS(CtxGetCurrent)
INFINI_FAILS(CtxGetDevice)
INFINI_FAILS(CtxGetLimit)
INFINI_FAILS(CtxPopCurrent)
INFINI_FAILS(CtxPushCurrent)
INFINI_FAILS(DeviceGet)
INFINI_FAILS(DeviceGetAttribute)
INFINI_FAILS(DeviceGetCount)
INFINI_FAILS(DevicePrimaryCtxRelease)
INFINI_FAILS(DevicePrimaryCtxReset)
INFINI_FAILS(DevicePrimaryCtxRetain)
INFINI_FAILS(DriverGetVersion)
INFINI_FAILS(FuncGetAttribute)
INFINI_FAILS(FuncSetAttribute)
INFINI_FAILS(GetErrorName)
INFINI_FAILS(Init)
INFINI_FAILS(KernelGetAttribute)
INFINI_FAILS(KernelSetAttribute)
INFINI_FAILS(LaunchCooperativeKernel)
INFINI_FAILS(LaunchKernel)
INFINI_FAILS(LaunchKernelEx)
INFINI_FAILS(LibraryLoadFromFile)
INFINI_FAILS(LinkAddData)
INFINI_FAILS(LinkAddData_v2)
INFINI_FAILS(LinkAddFile_v2)
INFINI_FAILS(LinkComplete)
INFINI_FAILS(LinkCreate)
INFINI_FAILS(LinkCreate_v2)
INFINI_FAILS(LinkDestroy)
INFINI_FAILS(MemcpyDtoH_v2)
INFINI_FAILS(ModuleGetFunction)
INFINI_FAILS(ModuleGetGlobal_v2)
INFINI_FAILS(ModuleLoadData)
INFINI_FAILS(ModuleLoadDataEx)
INFINI_FAILS(ModuleLoadFatBinary)
INFINI_FAILS(ModuleUnload)
INFINI_FAILS(OccupancyMaxActiveBlocksPerMultiprocessor)
INFINI_FAILS(OccupancyMaxPotentialClusterSize)
INFINI_FAILS(StreamGetCtx)
INFINI_FAILS(StreamSynchronize)
INFINI_FAILS(TensorMapEncodeTiled)

}  // extern "C"
