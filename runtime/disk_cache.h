// Compiled kernels on disk, a file for each, shared by any number of processes.
// A file holds its whole key and a checksum, and appears by a rename. So no
// lock is needed, and whatever goes wrong only makes a miss.
#ifndef RUNTIME_DISK_CACHE_H_
#define RUNTIME_DISK_CACHE_H_

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "infini/rt/gpu_compiler.h"

namespace infini::rt {

class DiskCache {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{256} << 20;

  // As the XDG Base Directory Specification has it. Empty without a home.
  static std::filesystem::path UsersFolder();

  // Changes when the file is replaced, so it stands for a compiler in a key.
  static std::string StampOf(const std::filesystem::path& file);

  // INFINI_COMPILER_CACHE_DIR overrides `folder`. An empty one means no cache.
  explicit DiskCache(std::filesystem::path folder,
                     std::size_t max_bytes = kMaxBytes);

  // What is stored for `key`; or else what `make` returns, which is then
  // stored.
  std::string Get(std::string_view key,
                  const std::function<std::string()>& make);

  DiskCacheCounts counts() const {
    return {hits_, misses_, evictions_, errors_};
  }

 private:
  std::optional<std::string> Load(const std::filesystem::path& file,
                                  std::string_view key);
  void Evict(const std::filesystem::path& folder);

  const std::filesystem::path folder_;
  const std::size_t max_bytes_;
  std::atomic<std::size_t> hits_ = 0;
  std::atomic<std::size_t> misses_ = 0;
  std::atomic<std::size_t> evictions_ = 0;
  std::atomic<std::size_t> errors_ = 0;
};

}  // namespace infini::rt

#endif  // RUNTIME_DISK_CACHE_H_
