// A vendor's library has kernels that the tests cannot run. So that they can be
// compared with ours on real hardware, a `Prepare` that would use one asks
// first, and says so afterwards.
#ifndef EAGER_CORE_LIBRARIES_H_
#define EAGER_CORE_LIBRARIES_H_

#include <utility>

namespace infini::ops {

// What this thread's calls of `Prepare` may use and have used, while it lives.
class LibraryScope {
 public:
  explicit LibraryScope(bool allows)
      : allows_(allows), outer_(std::exchange(current_, this)) {}
  LibraryScope(const LibraryScope&) = delete;
  LibraryScope& operator=(const LibraryScope&) = delete;
  ~LibraryScope() { current_ = outer_; }

  // If not, the portable kernel is wanted, and that is no fallback.
  static bool AllowsLibraries() {
    return current_ == nullptr || current_->allows_;
  }
  // `library` is a literal, such as "cuDNN".
  static void NoteUseOf(const char* library) {
    if (current_ != nullptr) current_->used_ = library;
  }

  // Null if none was.
  const char* used() const { return used_; }

 private:
  static inline thread_local LibraryScope* current_ = nullptr;

  bool allows_;
  LibraryScope* outer_;
  const char* used_ = nullptr;
};

}  // namespace infini::ops

#endif  // EAGER_CORE_LIBRARIES_H_
