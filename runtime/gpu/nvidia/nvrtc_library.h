// NVRTC, which is loaded on first use so that the library works without it. It
// needs neither a GPU nor a driver.
#ifndef RUNTIME_GPU_NVIDIA_NVRTC_LIBRARY_H_
#define RUNTIME_GPU_NVIDIA_NVRTC_LIBRARY_H_

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <cstddef>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>

namespace infini::rt::gpu::nvrtc {

template <typename Function>
Function* Find(const char* name) {
  static const std::string kFile =
      "libnvrtc.so." + std::to_string(CUDART_VERSION / 1000);
  static void* const library = dlopen(kFile.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw std::runtime_error(kFile + " was not found");
  return reinterpret_cast<Function*>(function);
}

#define INFINI_NVRTC(name) Find<decltype(nvrtc##name)>("nvrtc" #name)

inline void Require(nvrtcResult result, const std::string& log = "") {
  if (result == NVRTC_SUCCESS) return;
  throw std::runtime_error(std::string(INFINI_NVRTC(GetErrorString)(result)) +
                           "\n" + log);
}

// Machine code for `architecture`, such as 90. Throws std::runtime_error.
inline std::string CompileToCubin(const std::string& source, int architecture) {
  nvrtcProgram program = nullptr;
  Require(INFINI_NVRTC(CreateProgram)(&program, source.c_str(), "kernel.cu", 0,
                                      nullptr, nullptr));
  const std::shared_ptr<nvrtcProgram> destroyer(&program,
                                                INFINI_NVRTC(DestroyProgram));
  const auto read = [&](auto* get_size, auto* get) {
    std::size_t size = 0;
    Require(get_size(program, &size));
    std::string contents(size, '\0');
    Require(get(program, contents.data()));
    return contents;
  };

  const std::string target = "-arch=sm_" + std::to_string(architecture);
  // Without FMA contraction, a fused kernel rounds where its unfused calls
  // would.
  const char* const options[] = {target.c_str(), "-std=c++20",
                                 "-default-device", "--fmad=false"};
  const nvrtcResult result =
      INFINI_NVRTC(CompileProgram)(program, std::size(options), options);
  Require(result,
          read(INFINI_NVRTC(GetProgramLogSize), INFINI_NVRTC(GetProgramLog)));
  return read(INFINI_NVRTC(GetCUBINSize), INFINI_NVRTC(GetCUBIN));
}

#undef INFINI_NVRTC

}  // namespace infini::rt::gpu::nvrtc

#endif  // RUNTIME_GPU_NVIDIA_NVRTC_LIBRARY_H_
