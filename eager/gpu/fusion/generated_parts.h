// What the text of a generated kernel calls. See part.h.
#ifndef EAGER_GPU_FUSION_GENERATED_PARTS_H_
#define EAGER_GPU_FUSION_GENERATED_PARTS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "eager/gpu/typed_packs.h"
#include "eager/ops/functors/all.h"

namespace infini::ops::gpu {

using Word = std::uint64_t;

template <std::size_t kCount>
struct Words {
  Word values[kCount];
};

// Whether `block` belongs to one of `count` equal parts. Then it becomes a
// number within that, and `next` the index of its words. Otherwise both move
// past them.
INFINI_DEVICE bool FindPart(const Word* words, unsigned& next, unsigned& block,
                            unsigned count, unsigned word_count) {
  for (unsigned i = 0; i < count; ++i, next += word_count) {
    const auto blocks = static_cast<unsigned>(words[next++]);
    if (block < blocks) return true;
    block -= blocks;
  }
  return false;
}

template <typename T>
INFINI_DEVICE T Read(Word word) {
  T value;
  memcpy(&value, &word, sizeof(T));
  return value;
}

// Read as a pointer, an argument is known to point to global memory. Made from
// an integer, it would get generic loads and stores.
template <typename T>
INFINI_DEVICE T* PointerIn(const Word& word) {
  return reinterpret_cast<T* const&>(word);
}

// The words are a pointer, the stride within a run, and then the stride and
// extent of each axis around it, from the inside out.
template <typename T, unsigned kAxes>
INFINI_DEVICE TypedRun<T> RunAt(const Word* words, std::size_t run,
                                std::size_t length) {
  Word offset = 0;
  INFINI_DEVICE_UNROLL for (unsigned axis = 1; axis < kAxes; ++axis) {
    const std::size_t outer = run / words[2 * axis + 1];
    offset += (run - outer * words[2 * axis + 1]) * words[2 * axis];
    run = outer;
  }
  offset += run * words[2 * kAxes];
  return {PointerIn<const std::byte>(words[0]) +
              static_cast<std::ptrdiff_t>(offset),
          static_cast<std::ptrdiff_t>(words[1]), length};
}

// The same run, for a kernel that knows its elements to be adjacent.
template <typename T>
INFINI_DEVICE TypedRun<T> Adjacent(const TypedRun<T>& run) {
  return {run.data, sizeof(T), run.length};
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

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_FUSION_GENERATED_PARTS_H_
