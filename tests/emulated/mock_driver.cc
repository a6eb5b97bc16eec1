// Stands in for libcuda.so.1 in plan_with_cudnn. cuDNN compiles attention with
// no GPU, but then loads the result, which this pretends to do. The build adds
// the driver's other functions, which all fail.
#include <cstdio>

namespace {

char object;

}  // namespace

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

}  // extern "C"
