// Checking and preparing a small call takes longer than its work. So the
// kernels of recent ones are kept, by all that those two steps can see.
#ifndef EAGER_DISPATCH_CACHED_CALL_H_
#define EAGER_DISPATCH_CACHED_CALL_H_

#include <cstddef>
#include <cstdint>

#include "eager/core/kernel.h"
#include "infini/ops/operator.h"

namespace infini::ops {

class CachedCall {
 public:
  static constexpr std::size_t kMaxKeyWords = 48;

  // The arguments need not be valid: an invalid call matches no valid one.
  CachedCall(const Operator& op, Span<Argument> arguments);

  // Returns false, and does nothing, unless the call's kernel is at hand.
  bool TryLaunch() const;
  // For a call that has passed its check. Only small kernels are kept.
  void Remember(const Kernel& kernel) const;

 private:
  static constexpr std::size_t kMaxSlots = 24;

  // These return false for a call that cannot be cached.
  bool Describe(Span<Argument> arguments);
  bool AddTensor(const Tensor& tensor, std::size_t slot);
  template <typename T>
  bool AddList(Span<T> list);
  bool HasRoomFor(std::size_t words) const {
    return size_ + words <= kMaxKeyWords;
  }
  void Add(std::uint64_t word) { key_[size_++] = word; }

  const Operator& op_;
  // Narrower than the key's words, so that they can stay in registers.
  std::uint32_t size_ = 0;  // Of the key. 0 if the call cannot be cached.
  std::uint32_t range_count_ = 0;
  std::uint64_t hash_ = 0;
  // These are not initialised, which would cost as much as the look-up.
  std::uint64_t key_[kMaxKeyWords];
  std::byte* pointers_[kMaxSlots];
  std::uintptr_t begins_[kMaxSlots];
  std::uintptr_t ends_[kMaxSlots];
};

}  // namespace infini::ops

#endif  // EAGER_DISPATCH_CACHED_CALL_H_
