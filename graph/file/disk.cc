#include "graph/file/disk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <new>
#include <optional>
#include <random>
#include <utility>

#include "eager/core/throw.h"
#include "infini/graph_file.h"

namespace infini::ops::graph {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void Fail(int error, const std::string& path) {
  if (error == ENOMEM) throw std::bad_alloc();
  throw FileError(error, path);
}

int Check(int result, const std::string& path) {
  if (result < 0) Fail(errno, path);
  return result;
}

// Renaming onto a device would replace it, and reading a pipe could hang. Gives
// the permissions, or nothing if there is no such file.
std::optional<mode_t> RequireRegular(const std::string& path) {
  if (path.find('\0') != std::string::npos)
    ThrowInvalid("the path holds a NUL");
  if (path.empty()) Fail(ENOENT, path);
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  if (S_ISDIR(status.st_mode)) Fail(EISDIR, path);
  if (!S_ISREG(status.st_mode)) ThrowInvalid("it is not a regular file");
  return status.st_mode & ACCESSPERMS;
}

// Repeats pread or pwrite, which may do less than they are asked.
template <typename Move, typename Byte>
void MoveAll(const Move& move, int descriptor, const std::string& path,
             std::size_t offset, Byte* data, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = move(descriptor, data + done, bytes - done,
                               static_cast<off_t>(offset + done));
    if (count == 0) ThrowInvalid("the file was truncated while it was open");
    if (count < 0 && errno != EINTR) Fail(errno, path);
    if (count > 0) done += count;
  }
}

}  // namespace

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  RequireRegular(path_);
  descriptor_ = Check(open(path_.c_str(), O_RDONLY | O_CLOEXEC), path_);
  size_ = std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0);
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::Read(std::size_t offset, void* to, std::size_t bytes) const {
  MoveAll(pread, descriptor_, path_, offset, static_cast<char*>(to), bytes);
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  const std::optional<mode_t> permissions = RequireRegular(path_);
  std::error_code error;
  target_ = fs::weakly_canonical(fs::current_path(error) / path_, error);
  if (error) Fail(error.value(), path_);
  std::random_device random;
  temporary_ = target_.parent_path() /
               ToText(".infiniops-", random(), "-", random(), ".tmp");
  descriptor_ =
      Check(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                 permissions.value_or(DEFFILEMODE)),
            path_);
  // Past the umask. Some file systems have no permissions, and fail.
  if (permissions) fchmod(descriptor_, *permissions);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::Write(std::size_t offset, const void* from,
                       std::size_t bytes) {
  MoveAll(pwrite, descriptor_, path_, offset, static_cast<const char*>(from),
          bytes);
}

void AtomicFile::Commit() {
  Check(fsync(descriptor_), path_);
  Check(std::rename(temporary_.c_str(), target_.c_str()), path_);
  temporary_.clear();
  // The file is in place, so this can no longer fail the save.
  const int folder = open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace infini::ops::graph
