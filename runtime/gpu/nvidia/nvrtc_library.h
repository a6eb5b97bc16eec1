// NVRTC, which is loaded on first use so that the library works without it. It
// needs neither a GPU nor a driver. Failures throw CompileError.
#ifndef RUNTIME_GPU_NVIDIA_NVRTC_LIBRARY_H_
#define RUNTIME_GPU_NVIDIA_NVRTC_LIBRARY_H_

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include "infini/rt/gpu_compiler.h"

namespace infini::rt::gpu::nvrtc {

struct Library {
  static const Library& Get() {
    static const auto* const library = new Library;
    return *library;
  }

  Library() {
    const std::string name =
        "libnvrtc.so." + std::to_string(CUDART_VERSION / 1000);
    handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* get_version =
        handle != nullptr ? dlsym(handle, "nvrtcVersion") : nullptr;
    if (get_version == nullptr) {
      error = dlerror();
      handle = nullptr;
      return;
    }
    int major = 0;
    int minor = 0;
    reinterpret_cast<decltype(&nvrtcVersion)>(get_version)(&major, &minor);
    version = std::to_string(major) + "." + std::to_string(minor);
    Dl_info info{};
    dladdr(get_version, &info);
    file = info.dli_fname;
    // NVRTC opens this by its bare name, which our run path does not serve. It
    // does find one that is loaded already.
    builtins = file.parent_path() / ("libnvrtc-builtins.so." + version);
    has_builtins = dlopen(builtins.c_str(), RTLD_NOW | RTLD_LOCAL) != nullptr;
  }

  void* handle = nullptr;
  std::string error;  // Why the handle is null.
  std::string version;
  std::filesystem::path file;
  std::filesystem::path builtins;
  bool has_builtins = false;
};

template <typename Function>
Function* Find(const char* name) {
  const Library& library = Library::Get();
  if (library.handle == nullptr) throw CompileError(library.error);
  void* function = dlsym(library.handle, name);
  if (function == nullptr) throw CompileError(dlerror());
  return reinterpret_cast<Function*>(function);
}

#define INFINI_NVRTC(name) Find<decltype(nvrtc##name)>("nvrtc" #name)

// The message has the log's first error.
inline void Require(nvrtcResult result, const std::string& log = "") {
  if (result == NVRTC_SUCCESS) return;
  if (result == NVRTC_ERROR_OUT_OF_MEMORY) throw std::bad_alloc();
  std::string message = INFINI_NVRTC(GetErrorString)(result);
  if (const std::size_t error = log.find("error"); error != std::string::npos) {
    const std::size_t line = log.rfind('\n', error) + 1;
    message += ": " + log.substr(line, log.find('\n', error) - line);
  }
  throw CompileError(message);
}

// `architecture` is such as 90.
inline std::vector<std::string> OptionsFor(int architecture) {
  // Without FMA contraction, a fused kernel rounds where its unfused calls
  // would.
  return {"-arch=sm_" + std::to_string(architecture), "-std=c++20",
          "-default-device", "--fmad=false"};
}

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

  const std::vector<std::string> options = OptionsFor(architecture);
  std::vector<const char*> texts(options.size());
  std::ranges::transform(options, texts.begin(),
                         [](const std::string& each) { return each.c_str(); });
  const nvrtcResult result = INFINI_NVRTC(CompileProgram)(
      program, static_cast<int>(texts.size()), texts.data());
  Require(result,
          read(INFINI_NVRTC(GetProgramLogSize), INFINI_NVRTC(GetProgramLog)));
  return read(INFINI_NVRTC(GetCUBINSize), INFINI_NVRTC(GetCUBIN));
}

// Why nothing can be compiled for `architecture`, or else empty. As a rule it
// compiles nothing, so neither does a process that finds its kernels on disk.
inline std::string Absence(int architecture) {
  try {
    int count = 0;
    Require(INFINI_NVRTC(GetNumSupportedArchs)(&count));
    std::vector<int> supported(count);
    Require(INFINI_NVRTC(GetSupportedArchs)(supported.data()));
    if (std::ranges::count(supported, architecture) == 0) {
      return "version " + Library::Get().version + " does not support sm_" +
             std::to_string(architecture);
    }
    // It may still find them elsewhere.
    if (!Library::Get().has_builtins)
      CompileToCubin("__global__ void Entry() {}", architecture);
    return {};
  } catch (const CompileError& error) {
    return error.what();
  }
}

#undef INFINI_NVRTC

}  // namespace infini::rt::gpu::nvrtc

#endif  // RUNTIME_GPU_NVIDIA_NVRTC_LIBRARY_H_
