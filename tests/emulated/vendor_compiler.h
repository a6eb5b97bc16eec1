// The emulated vendor's run-time compiler, which is the host's C++ compiler.
#ifndef TESTS_EMULATED_VENDOR_COMPILER_H_
#define TESTS_EMULATED_VENDOR_COMPILER_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "infini/rt/containers.h"
#include "runtime/disk_cache.h"
#include "vendor_runtime.h"

namespace infini::rt::gpu {

class Module {
 public:
  // Few, so that the tests evict.
  static constexpr std::size_t kMaxIdle = 8;

  static int Architecture() { return 0; }
  // Beside the library, so that no test writes to the user's cache.
  static std::filesystem::path CacheFolder();
  // Empty unless INFINI_EMULATED_NO_COMPILER is set.
  static std::string Absence();

  Module(const std::string& source, DiskCache& disk) {
    const std::filesystem::path file = SaveSource(source);
    Load(disk.Get(DiskCache::StampOf(Compiler()) + Options() + source,
                  [&] { return Compile(file); }));
  }
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  // Invalidates this thread's capture, and makes any work that is left abort.
  ~Module();

  KernelLaunch Describe(Span<std::uint64_t> words, unsigned blocks,
                        unsigned threads) const;

 private:
  static const char* Compiler();
  static std::string Options();
  static std::filesystem::path SaveSource(const std::string& source);
  static std::string Compile(const std::filesystem::path& source);
  void Load(const std::string& binary);

  std::shared_ptr<void> library_;
  void (*entry_)(const std::uint64_t* words) = nullptr;
};

}  // namespace infini::rt::gpu

#endif  // TESTS_EMULATED_VENDOR_COMPILER_H_
