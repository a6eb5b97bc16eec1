// Replaces gpu_compiler.cc, for a vendor that compiles nothing at run time.
#include <stdexcept>

#include "infini/rt/gpu_compiler.h"

namespace infini::rt {
namespace {

class NoCompiler final : public GpuCompiler {
 public:
  bool IsAvailable() override { return false; }
  void NoteIfAbsent() override {}
  std::shared_ptr<const CompiledKernel> Compile(
      const std::string& /*source*/) override {
    throw std::runtime_error("this GPU has no run-time compiler");
  }
  CacheCounts counts() override { return {}; }
  DiskCacheCounts disk_counts() override { return {}; }
};

}  // namespace

GpuCompiler* GpuCompiler::Find() {
  static NoCompiler instance;
  return &instance;
}

}  // namespace infini::rt
