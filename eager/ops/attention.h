// Which keys a query attends to, and where they are stored.
#ifndef EAGER_OPS_ATTENTION_H_
#define EAGER_OPS_ATTENTION_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "eager/core/accessor.h"
#include "eager/ops/operators.h"

namespace infini::ops {

// How far a query sees to either side of its own position.
struct Window {
  static constexpr std::int64_t kUnbounded = std::int64_t{1} << 61;

  explicit Window(bool causal)
      : left(kUnbounded), right(causal ? 0 : kUnbounded) {}
  template <typename FlashArgs>
  explicit Window(const FlashArgs& args)
      : left(Reach(args.window_size[0])),
        right(args.causal ? 0 : Reach(args.window_size[1])) {}

  static std::int64_t Reach(std::int64_t size) {
    return size < 0 ? kUnbounded : std::min(size, kUnbounded - 1);
  }
  bool is_local() const { return left != kUnbounded || right != kUnbounded; }

  std::int64_t left;
  std::int64_t right;
};

// The location of a sequence's queries and results.
struct QuerySpan {
  // Of a batch whose sequences have `queries` each, or of packed ones if their
  // `starts` are present.
  static INFINI_HOST_DEVICE QuerySpan Of(Frame frame, std::size_t sequence,
                                         std::size_t queries,
                                         const Accessor& starts) {
    if (!starts) return {sequence, queries};
    const std::int64_t start = starts.IndexAt(frame, sequence);
    return {
        static_cast<std::size_t>(start),
        static_cast<std::size_t>(starts.IndexAt(frame, sequence + 1) - start)};
  }

  std::size_t place;  // Along the first axis of their accessors.
  std::size_t count;
};

// A cache without pages is one page for each sequence. Packed keys are pages
// that overlap, one from each row on. What is read from the index tensors has
// not been checked.
class CacheMap {
 public:
  // Every sequence has all its `keys`.
  CacheMap(std::size_t sequences, std::size_t keys)
      : pages_(static_cast<std::int64_t>(sequences)),
        page_size_(static_cast<std::int64_t>(keys)),
        capacity_(page_size_),
        fixed_length_(capacity_) {}

  explicit CacheMap(const FlashAttnWithKvcacheArgs& args)
      : CacheMap(args.k_cache->size(0), args.k_cache->size(1)) {
    lengths_ = Accessor(args.cache_seqlens);
    sequences_ = Accessor(args.cache_batch_idx);
    left_pads_ = Accessor(args.cache_leftpad);
    table_ = Accessor(args.block_table);
    if (args.block_table)
      capacity_ *= static_cast<std::int64_t>(args.block_table->size(1));
    if (args.k) added_ = static_cast<std::int64_t>(args.k->size(1));
    fixed_length_ = args.cache_seqlens_number.value_or(capacity_);
  }

  explicit CacheMap(const FlashAttnVarlenFuncArgs& args)
      : CacheMap(args.k->size(0), args.k->size(args.block_table ? 1 : 0)) {
    sequences_ = starts_ = Accessor(args.cu_seqlens_k);
    table_ = Accessor(args.block_table);
    if (args.block_table)
      capacity_ *= static_cast<std::int64_t>(args.block_table->size(1));
  }

  // Keys or values of a packed call, as [page, row, key head, channel].
  Accessor PagesOf(const Operand& keys) const {
    return table_ ? Accessor(keys) : Accessor(keys).WithStartAlong(0);
  }

  bool has_table() const { return static_cast<bool>(table_); }
  std::int64_t pages() const { return pages_; }
  std::int64_t capacity() const { return capacity_; }
  // OldEnd must be below this, for the new keys to fit.
  std::int64_t length_limit() const { return capacity_ - added_ + 1; }
  // Of all the sequences of a packed call. Sequences may share pages.
  std::int64_t max_packed_keys() const {
    return table_ ? INT64_MAX - 1 : capacity_;
  }
  INFINI_HOST_DEVICE std::int64_t page_size() const { return page_size_; }

  INFINI_HOST_DEVICE std::int64_t Begin(Frame frame,
                                        std::size_t sequence) const {
    return left_pads_ ? left_pads_.IndexAt(frame, sequence) : 0;
  }
  // Before the new keys, and after.
  INFINI_HOST_DEVICE std::int64_t OldEnd(Frame frame,
                                         std::size_t sequence) const {
    if (starts_)
      return starts_.IndexAt(frame, sequence + 1) -
             starts_.IndexAt(frame, sequence);
    return lengths_ ? lengths_.IndexAt(frame, sequence) : fixed_length_;
  }
  INFINI_HOST_DEVICE std::int64_t End(Frame frame, std::size_t sequence) const {
    return OldEnd(frame, sequence) + added_;
  }

  INFINI_HOST_DEVICE std::int64_t PageOf(Frame frame, std::size_t sequence,
                                         std::int64_t position) const {
    if (table_) return table_.IndexAt(frame, sequence, position / page_size_);
    return sequences_ ? sequences_.IndexAt(frame, sequence)
                      : static_cast<std::int64_t>(sequence);
  }

 private:
  Accessor lengths_;
  Accessor starts_;
  Accessor sequences_;
  Accessor left_pads_;
  Accessor table_;
  std::int64_t pages_;
  std::int64_t page_size_;
  std::int64_t capacity_;
  std::int64_t added_ = 0;
  std::int64_t fixed_length_;
};

}  // namespace infini::ops

#endif  // EAGER_OPS_ATTENTION_H_
