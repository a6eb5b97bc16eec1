#include "runtime/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

namespace infini::rt {
namespace {

namespace fs = std::filesystem;

// Eviction leaves all other files alone.
constexpr std::string_view kPrefix = "infini-kernel-";
constexpr std::size_t kHashDigits = 16;

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
  void operator()(DIR* folder) const { closedir(folder); }
};
using File = std::unique_ptr<std::FILE, Closer>;

File Adopt(int descriptor, const char* mode) {
  File file(descriptor >= 0 ? fdopen(descriptor, mode) : nullptr);
  if (descriptor >= 0 && !file) close(descriptor);
  return file;
}

std::string HashOf(std::string_view bytes) {
  char digits[kHashDigits + 1];
  std::snprintf(digits, sizeof(digits), "%016" PRIx64,
                std::uint64_t{std::hash<std::string_view>()(bytes)});
  return digits;
}

// A file is this, the value, and the hash of both.
std::string HeaderOf(std::string_view key) {
  return std::to_string(key.size()).append("\n").append(key);
}

// Entries are code that we run, so no other user may be able to write them.
bool IsTrusted(const struct stat& status) {
  return (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool MakeTrustedFolder(const fs::path& folder) {
  struct stat status {};
  if (stat(folder.c_str(), &status) != 0) {
    fs::path parents;
    for (const fs::path& name : folder) mkdir((parents /= name).c_str(), 0700);
    if (stat(folder.c_str(), &status) != 0) return false;
  }
  return S_ISDIR(status.st_mode) && IsTrusted(status);
}

bool Store(const fs::path& path, std::string_view key, std::string_view value) {
  std::string contents = HeaderOf(key).append(value);
  contents += HashOf(contents);
  std::string draft = path.string() + ".XXXXXX";
  const int descriptor = mkostemp(draft.data(), O_CLOEXEC);
  if (descriptor < 0) return false;
  File file = Adopt(descriptor, "wb");
  const bool is_stored =
      file &&
      std::fwrite(contents.data(), contents.size(), 1, file.get()) == 1 &&
      std::fclose(file.release()) == 0 &&
      std::rename(draft.c_str(), path.c_str()) == 0;
  if (!is_stored) unlink(draft.c_str());
  return is_stored;
}

}  // namespace

fs::path DiskCache::UsersFolder() {
  const auto absolute = [](const char* variable) {
    const char* value = secure_getenv(variable);
    return value != nullptr && value[0] == '/' ? fs::path(value) : fs::path();
  };
  fs::path caches = absolute("XDG_CACHE_HOME");
  if (caches.empty() && !absolute("HOME").empty())
    caches = absolute("HOME") / ".cache";
  return caches.empty() ? caches : caches / "infiniops" / "kernels";
}

std::string DiskCache::StampOf(const fs::path& file) {
  struct stat status {};
  stat(file.c_str(), &status);
  return file.string() + " " + std::to_string(status.st_size) + " " +
         std::to_string(status.st_mtim.tv_sec) + " " +
         std::to_string(status.st_mtim.tv_nsec) + "\n";
}

DiskCache::DiskCache(fs::path folder, std::size_t max_bytes)
    : folder_(std::move(folder)), max_bytes_(max_bytes) {}

std::string DiskCache::Get(std::string_view key,
                           const std::function<std::string()>& make) {
  const char* chosen = secure_getenv("INFINI_COMPILER_CACHE_DIR");
  const fs::path folder = chosen != nullptr ? fs::path(chosen) : folder_;
  if (folder.empty()) return make();

  const bool has_folder = MakeTrustedFolder(folder);
  const fs::path file = folder / (std::string(kPrefix) + HashOf(key));
  if (auto value = has_folder ? Load(file, key) : std::nullopt) {
    ++hits_;
    return std::move(*value);
  }
  ++misses_;
  std::string value = make();
  if (has_folder && Store(file, key, value)) {
    Evict(folder);
  } else {
    ++errors_;
  }
  return value;
}

std::optional<std::string> DiskCache::Load(const fs::path& path,
                                           std::string_view key) {
  // Without O_NONBLOCK, a pipe of that name would hang.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0 && errno == ENOENT) return std::nullopt;
  const File file = Adopt(descriptor, "rb");
  struct stat status {};
  std::string contents;
  if (file && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
      IsTrusted(status) && std::cmp_less_equal(status.st_size, max_bytes_)) {
    contents.resize(status.st_size);
    contents.resize(
        std::fread(contents.data(), 1, contents.size(), file.get()));
  }
  const std::string_view body = std::string_view(contents).substr(
      0, contents.size() - std::min(contents.size(), kHashDigits));
  const std::string header = HeaderOf(key);
  if (!body.starts_with(header) || !contents.ends_with(HashOf(body))) {
    ++errors_;
    return std::nullopt;
  }
  futimens(descriptor, nullptr);  // Eviction goes by this time.
  return std::string(body.substr(header.size()));
}

// The least recently used go first, and the drafts of killed processes with
// them.
void DiskCache::Evict(const fs::path& folder) {
  const std::unique_ptr<DIR, Closer> listing(opendir(folder.c_str()));
  if (!listing) return;
  const int descriptor = dirfd(listing.get());
  std::vector<std::tuple<std::time_t, std::int64_t, std::string, std::size_t>>
      files;
  std::size_t total = 0;
  while (const dirent* entry = readdir(listing.get())) {
    struct stat status {};
    if (!std::string_view(entry->d_name).starts_with(kPrefix) ||
        fstatat(descriptor, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    files.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                       entry->d_name, status.st_size);
    total += status.st_size;
  }
  std::ranges::sort(files);
  for (const auto& [seconds, nanoseconds, name, bytes] : files) {
    if (total <= max_bytes_) break;
    // Another process may have been first.
    if (unlinkat(descriptor, name.c_str(), 0) == 0) ++evictions_;
    total -= bytes;
  }
}

}  // namespace infini::rt
