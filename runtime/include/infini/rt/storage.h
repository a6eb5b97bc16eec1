#ifndef INFINI_RT_STORAGE_H_
#define INFINI_RT_STORAGE_H_

#include <cstddef>
#include <memory>
#include <utility>

#include "infini/rt/export.h"

namespace infini::rt {

// The allocation behind a tensor view, where one is known. It says what may be
// done with the memory, and a graph holds on to it to keep that memory alive.
// Always owned by a shared_ptr.
class INFINI_RT_API Storage : public std::enable_shared_from_this<Storage> {
 public:
  enum class Kind {
    kWritable,
    kReadOnly,  // Not to be written by us, though its owner may change it.
    kConstant,  // Never changes.
    // The rest are opaque: a view's `data()` is a byte offset, not an address.
    kPackedConstant,  // In a kernel's own packed layout.
    kPlaceholder,     // Has no memory until a graph runs.
  };

  // `owner` is released with the storage.
  Storage(Kind kind, void* base, std::size_t bytes,
          std::shared_ptr<void> owner = nullptr)
      : kind_(kind), base_(base), bytes_(bytes), owner_(std::move(owner)) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  Kind kind() const { return kind_; }
  void* base() const { return base_; }
  std::size_t bytes() const { return bytes_; }

  bool opaque() const { return kind_ >= Kind::kPackedConstant; }
  bool constant() const {
    return kind_ == Kind::kConstant || kind_ == Kind::kPackedConstant;
  }
  bool writable() const {
    return kind_ == Kind::kWritable || kind_ == Kind::kPlaceholder;
  }

 private:
  Kind kind_;
  void* base_;
  std::size_t bytes_;
  std::shared_ptr<void> owner_;
};

}  // namespace infini::rt

#endif  // INFINI_RT_STORAGE_H_
