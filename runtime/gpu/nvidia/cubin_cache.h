#ifndef RUNTIME_GPU_NVIDIA_CUBIN_CACHE_H_
#define RUNTIME_GPU_NVIDIA_CUBIN_CACHE_H_

#include <string>

#include "runtime/disk_cache.h"
#include "runtime/gpu/nvidia/nvrtc_library.h"

namespace infini::rt::gpu::nvrtc {

inline std::string FindOrCompileCubin(const std::string& source,
                                      int architecture, DiskCache& disk) {
  // The version lacks the patch level, which the stamps make up for. They are
  // taken once, since an upgrade does not change what this process has loaded.
  static const std::string kCompiler =
      "NVRTC " + Library::Get().version + "\n" +
      DiskCache::StampOf(Library::Get().file) +
      DiskCache::StampOf(Library::Get().builtins);
  std::string key = kCompiler;
  for (const std::string& option : OptionsFor(architecture))
    key += option + "\n";
  return disk.Get(key + source,
                  [&] { return CompileToCubin(source, architecture); });
}

}  // namespace infini::rt::gpu::nvrtc

#endif  // RUNTIME_GPU_NVIDIA_CUBIN_CACHE_H_
