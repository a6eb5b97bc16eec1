// What the text of a generated GEMV calls, beside generated_parts.h.
#ifndef EAGER_GPU_FUSION_GEMV_PARTS_H_
#define EAGER_GPU_FUSION_GEMV_PARTS_H_

#include <cstddef>
#include <cstdint>

#include "eager/gpu/fusion/generated_parts.h"
#include "eager/gpu/matmul/gemv.h"

namespace infini::ops::gpu {

// A block's copy of the rows of a norm's result.
template <typename T, std::size_t kPacks>
struct SharedRows {
  INFINI_DEVICE TypedRun<T> At(std::size_t row, std::size_t length) const {
    return {reinterpret_cast<const std::byte*>(&packs[row * PacksIn(length)]),
            sizeof(T), length};
  }

  Pack<T> packs[kPacks];
};

template <typename Bias>
INFINI_DEVICE float ScaleAndOffset(float sum, float alpha, const Bias& bias,
                                   std::size_t column) {
  // A lane without an element may be past the last column.
  return alpha * sum +
         (column < bias.length ? Convert<float>(bias.At(column)) : 0);
}

// IndexLimit, in words.
struct IndexRange {
  // As rt::Fault.
  struct Fault {
    Word what;
    std::int64_t index;
    std::int64_t limit;
  };

  INFINI_DEVICE bool Admits(std::int64_t index) const {
    if (static_cast<Word>(index) < limit) return true;
    volatile Fault& report = *reinterpret_cast<Fault*>(fault);
    if (report.what != 0) return false;
    report.index = index;
    report.limit = static_cast<std::int64_t>(limit);
    report.what = what;
    return false;
  }

  Word fault;
  Word what;
  Word limit;
};

// Orders a head's channels so that the two of each rotated pair go to
// neighbouring lanes. The others follow them.
struct HeadOrder {
  INFINI_DEVICE std::size_t ColumnOf(std::size_t index) const {
    const std::size_t place = index % size;
    if (place < 2 * pairs) {
      return index - place + offset +
             (interleaved != 0 ? place : place / 2 + place % 2 * pairs);
    }
    return place - 2 * pairs < offset ? index - 2 * pairs : index;
  }

  INFINI_DEVICE bool IsRotated(std::size_t index) const {
    return index % size < 2 * pairs;
  }

  // As RotaryKernel does it. `other` is the neighbour's value.
  template <typename Angles>
  INFINI_DEVICE float Rotate(std::size_t index, float own, float other,
                             const Angles& cos_sin, float sign) const {
    const std::size_t pair = index % size / 2;
    const float cosine = Convert<float>(cos_sin.At(pair));
    const float sine = sign * Convert<float>(cos_sin.At(pairs + pair));
    return index % 2 == 0 ? own * cosine - other * sine
                          : own * cosine + other * sine;
  }

  Word size;
  Word offset;
  Word pairs;
  Word interleaved;
};

// Negative if the token is skipped, or a later one has its slot.
template <typename Slots>
INFINI_DEVICE std::int64_t SlotToWrite(const Slots& slots, std::size_t token,
                                       const IndexRange& range) {
  const std::int64_t slot = slots.At(token);
  if (slot < 0 || !range.Admits(slot)) return -1;
  for (std::size_t later = token + 1; later < slots.length; ++later) {
    if (slots.At(later) == slot) return -1;
  }
  return slot;
}

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_FUSION_GEMV_PARTS_H_
