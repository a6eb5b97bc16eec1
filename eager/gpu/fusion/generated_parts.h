// What the text of a generated kernel calls. See part.h.
#ifndef EAGER_GPU_FUSION_GENERATED_PARTS_H_
#define EAGER_GPU_FUSION_GENERATED_PARTS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "eager/gpu/matmul/gemv.h"
#include "eager/gpu/typed_packs.h"
#include "eager/ops/functors/all.h"

namespace infini::ops::gpu {

using Word = std::uint64_t;

template <std::size_t kCount>
struct Words {
  Word values[kCount];
};

// The words of the one among `count` equal parts that `block` belongs to, which
// becomes a number within it. If there is none, both move past those parts.
INFINI_DEVICE const Word* FindPart(const Word*& next, unsigned& block,
                                   unsigned count, unsigned word_count) {
  for (unsigned i = 0; i < count; ++i, next += 1 + word_count) {
    if (block < *next) return next + 1;
    block -= static_cast<unsigned>(*next);
  }
  return nullptr;
}

template <typename T>
INFINI_DEVICE T Read(Word word) {
  T value;
  memcpy(&value, &word, sizeof(T));
  return value;
}

// The words are a pointer, the stride within a run, and then the stride and
// extent of each axis around it, from the inside out.
template <typename T, unsigned kAxes>
INFINI_DEVICE TypedRun<T> RunAt(const Word* words, std::size_t run,
                                std::size_t length) {
  Word address = words[0];
  INFINI_DEVICE_UNROLL for (unsigned axis = 1; axis < kAxes; ++axis) {
    const std::size_t outer = run / words[2 * axis + 1];
    address += (run - outer * words[2 * axis + 1]) * words[2 * axis];
    run = outer;
  }
  address += run * words[2 * kAxes];
  return {reinterpret_cast<const std::byte*>(address),
          static_cast<std::ptrdiff_t>(words[1]), length};
}

template <typename T>
INFINI_DEVICE Pack<T> Repeat(T value) {
  Pack<T> pack;
  INFINI_FOR_PACK(i) pack[i] = value;
  return pack;
}

template <typename To, typename From>
INFINI_DEVICE Pack<To> Cast(const Pack<From>& from) {
  Pack<To> pack;
  INFINI_FOR_PACK(i) pack[i] = Convert<To>(from[i]);
  return pack;
}

// Any number to a bool, which is stored as a byte.
template <typename From>
INFINI_DEVICE Pack<std::uint8_t> IsNonzero(const Pack<From>& from) {
  Pack<std::uint8_t> pack;
  INFINI_FOR_PACK(i) pack[i] = from[i] != 0;
  return pack;
}

template <typename Functor, typename C>
INFINI_DEVICE Pack<C> Apply(const Pack<C>& a, const Pack<C>& b,
                            const Pack<C>& c) {
  Pack<C> pack;
  INFINI_FOR_PACK(i) pack[i] = functor::Apply<Functor>(a[i], b[i], c[i]);
  return pack;
}

// The elements that a thread works on: a pack of one of the kernel's runs.
struct Place {
  std::size_t run;
  std::size_t length;
  std::size_t begin;
};

INFINI_DEVICE Place PlaceOfItem(std::size_t item, std::size_t length) {
  const std::size_t packs = PacksIn(length);
  const std::size_t run = item < packs ? 0 : item / packs;
  return {run, length, (item - run * packs) * kPackSize};
}

// A warp's share of a GEMV: one column of up to kRows rows.
template <unsigned kRows>
struct WarpsColumn {
  INFINI_DEVICE WarpsColumn(unsigned block, std::size_t rows,
                            std::size_t columns)
      : columns(columns) {
    const auto across =
        static_cast<unsigned>((columns + kGemvWarps - 1) / kGemvWarps);
    first_row = std::size_t{block / across} * kRows;
    row_count = rows - first_row < kRows ? rows - first_row : kRows;
    column =
        std::size_t{block % across} * kGemvWarps + ThreadIndex() / kWarpWidth;
  }

  // The element of the matmul that this lane finishes, if it has one.
  template <typename RowAt, typename Weights, typename Bias>
  INFINI_DEVICE float Multiply(const RowAt& row_at, const Weights& weights,
                               float alpha, const Bias& bias) const {
    const float sum = MultiplyRows<kRows>(
        [&](unsigned r) { return row_at(first_row + r); }, row_count, weights);
    return alpha * sum +
           (bias.data != nullptr ? Convert<float>(bias.At(column)) : 0);
  }

  INFINI_DEVICE bool exists() const { return column < columns; }
  INFINI_DEVICE bool lane_has_element() const { return lane() < row_count; }
  // In runs of one element.
  INFINI_DEVICE Place place() const {
    return {(first_row + lane()) * columns + column, 1, 0};
  }
  static INFINI_DEVICE unsigned lane() { return ThreadIndex() % kWarpWidth; }

  std::size_t columns;
  std::size_t first_row;
  std::size_t row_count;
  std::size_t column;
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_FUSION_GENERATED_PARTS_H_
