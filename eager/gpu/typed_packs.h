// Threads move elements in packs of eight: with vectorised 16-byte accesses
// where those are contiguous and aligned, and else one by one. Either way a
// thread gets the same elements, so no result depends on an address.
#ifndef EAGER_GPU_TYPED_PACKS_H_
#define EAGER_GPU_TYPED_PACKS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "eager/core/conversion.h"
#include "vendor_threads.h"

namespace infini::ops::gpu {

inline constexpr std::size_t kPackSize = 8;

constexpr std::size_t PacksIn(std::size_t elements) {
  return (elements + kPackSize - 1) / kPackSize;
}

template <typename T>
struct alignas(sizeof(T) == 1 ? 8 : 16) Pack {
  T values[kPackSize];

  INFINI_DEVICE T& operator[](std::size_t i) { return values[i]; }
  INFINI_DEVICE const T& operator[](std::size_t i) const { return values[i]; }
};

// Put in front of a statement, runs it for each `i` of a pack.
// NOLINTBEGIN(bugprone-macro-parentheses): it declares `i`.
#define INFINI_FOR_PACK(i) \
  INFINI_DEVICE_UNROLL for (unsigned i = 0; i < kPackSize; ++i)
// NOLINTEND(bugprone-macro-parentheses)

template <typename To, typename From>
INFINI_DEVICE To Convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsHalf<From>) {
    return Convert<To>(Widen(value));
  } else if constexpr (!kIsHalf<To>) {
    return ConvertNumber<To>(value);
  } else if constexpr (std::is_same_v<From, float>) {
    To narrow;
    Narrow(value, narrow);
    return narrow;
  } else if constexpr (std::is_integral_v<From> && sizeof(From) == 8) {
    return Convert<To>(ToDoubleOdd(value));
  } else {
    return Convert<To>(RoundToOdd(static_cast<double>(value)));
  }
}

// A strided run of elements. Packs start at multiples of kPackSize, below
// `length`.
template <typename T>
struct TypedRun {
  const std::byte* data;
  std::ptrdiff_t stride;  // In bytes.
  std::size_t length;

  template <typename Stored = T>
  INFINI_DEVICE Stored& At(std::size_t index) const {
    return *reinterpret_cast<Stored*>(const_cast<std::byte*>(data) +
                                      static_cast<std::ptrdiff_t>(index) *
                                          stride);
  }

  INFINI_DEVICE bool IsWholePack(std::size_t begin) const {
    return stride == sizeof(T) && begin + kPackSize <= length &&
           reinterpret_cast<std::uintptr_t>(data) % alignof(Pack<T>) == 0;
  }

  template <typename C = float>
  INFINI_DEVICE Pack<C> Load(std::size_t begin, C padding = {}) const {
    Pack<C> pack;
    if (IsWholePack(begin)) {
      const Pack<T> stored = At<Pack<T>>(begin);
      INFINI_FOR_PACK(i) pack[i] = Convert<C>(stored[i]);
    } else {
      INFINI_FOR_PACK(i)
      pack[i] = begin + i < length ? Convert<C>(At(begin + i)) : padding;
    }
    return pack;
  }

  template <typename From>
  INFINI_DEVICE void Store(std::size_t begin, const Pack<From>& pack) const {
    Pack<T> stored;
    INFINI_FOR_PACK(i) stored[i] = Convert<T>(pack[i]);
    if (IsWholePack(begin)) {
      At<Pack<T>>(begin) = stored;
    } else {
      INFINI_FOR_PACK(i)
      if (begin + i < length) At(begin + i) = stored[i];
    }
  }
};

// Calls `visit(begin)` for this thread's share of the block's packs of a row.
template <typename Visitor>
INFINI_DEVICE void ForEachPack(std::size_t length, const Visitor& visit) {
  for (std::size_t begin = ThreadIndex() * kPackSize; begin < length;
       begin += BlockSize() * kPackSize)
    visit(begin);
}

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_TYPED_PACKS_H_
