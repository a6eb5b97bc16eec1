#include "infini/rt/gpu_compiler.h"

#include <cstdint>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "infini/rt/fallbacks.h"
#include "runtime/disk_cache.h"
#include "runtime/gpu/full/submit.h"
#include "runtime/gpu/lifetimes.h"
#include "runtime/gpu/vendor.h"
#include "vendor_compiler.h"

namespace infini::rt {
namespace gpu {
namespace {

class LoadedKernel final : public CompiledKernel,
                           public std::enable_shared_from_this<LoadedKernel> {
 public:
  LoadedKernel(const std::string& source, DiskCache& disk)
      : module_(source, disk) {}

  void Launch(Span<std::uint64_t> words, unsigned blocks, unsigned threads,
              runtime::Stream stream) const override {
    if (const CaptureState capture = CaptureOn(stream); capture.is_valid)
      Require(KeepWith(capture.graph, shared_from_this()));
    Require(Submit(module_.Describe(words, blocks, threads), Native(stream)));
  }

 private:
  Module module_;
};

// Holds every kernel that is in use, so that a graph never drops the last
// reference, and the idle ones that were asked for most recently.
class CachingCompiler final : public GpuCompiler {
 public:
  bool IsAvailable() override { return Absence().empty(); }

  void NoteIfAbsent() override {
    if (const std::string reason = Absence(); !reason.empty())
      NoteFallback("NVRTC", reason);
  }

  std::shared_ptr<const CompiledKernel> Compile(
      const std::string& source) override {
    const OutsideCapture scope;
    Key key(Module::Architecture(), source);
    std::unique_lock lock(mutex_);
    auto found = entries_.find(key);
    if (found != entries_.end()) {
      ++counts_.hits;
    } else {
      ++counts_.misses;
      // Other threads need not wait for the compiler.
      lock.unlock();
      auto kernel = std::make_shared<const LoadedKernel>(source, disk_);
      lock.lock();
      EvictIdle();
      bool is_first = false;
      std::tie(found, is_first) =
          entries_.try_emplace(std::move(key), Entry{kernel});
      if (!is_first) Retire(std::move(kernel));
    }
    found->second.last_use = ++uses_;
    return found->second.kernel;
  }

  CacheCounts counts() override {
    const std::lock_guard lock(mutex_);
    return counts_;
  }

  DiskCacheCounts disk_counts() override { return disk_.counts(); }

 private:
  using Key = std::pair<int, std::string>;

  struct Entry {
    std::shared_ptr<const LoadedKernel> kernel;
    std::size_t last_use = 0;
  };
  using Entries = std::map<Key, Entry>;

  static std::string Absence() {
    if (const std::string* reason = WithoutCompiler::reason()) return *reason;
    const OutsideCapture scope;
    return Module::Absence();
  }

  // Makes room for one more.
  void EvictIdle() {
    std::map<std::size_t, Entries::iterator> idle;  // By last use.
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (entry->second.kernel.use_count() == 1)
        idle.emplace(entry->second.last_use, entry);
    }
    for (; idle.size() >= Module::kMaxIdle; idle.erase(idle.begin())) {
      ++counts_.evictions;
      Retire(entries_.extract(idle.begin()->second).mapped().kernel);
    }
  }

  DiskCache disk_{Module::CacheFolder()};
  std::mutex mutex_;
  Entries entries_;
  std::size_t uses_ = 0;
  CacheCounts counts_;
};

}  // namespace
}  // namespace gpu

GpuCompiler* GpuCompiler::Find() {
  // Never destroyed: the vendor's runtime may be gone by then.
  static auto* const instance = new gpu::CachingCompiler;
  return instance;
}

}  // namespace infini::rt
