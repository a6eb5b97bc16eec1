// Files as the operating system sees them. Its failures are FileErrors.
#ifndef GRAPH_FILE_DISK_H_
#define GRAPH_FILE_DISK_H_

#include <cstddef>
#include <filesystem>
#include <string>

namespace infini::ops::graph {

// Read, not mapped: a file that shrinks meanwhile is then an error, no signal.
class InputFile {
 public:
  explicit InputFile(std::string path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  std::size_t size() const { return size_; }
  void Read(std::size_t offset, void* to, std::size_t bytes) const;

 private:
  std::string path_;
  int descriptor_;
  std::size_t size_ = 0;
};

// Takes the place of `path` at Commit. Without that it leaves nothing behind.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void Write(std::size_t offset, const void* from, std::size_t bytes);
  void Commit();

 private:
  std::string path_;
  std::filesystem::path target_;  // With links followed, so that they stay.
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_FILE_DISK_H_
