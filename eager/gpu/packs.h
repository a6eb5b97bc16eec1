// Threads move elements in packs of eight: with 16-byte accesses where those
// are adjacent and aligned, and else one by one. Either way a thread gets the
// same elements, so no result depends on an address.
#ifndef EAGER_GPU_PACKS_H_
#define EAGER_GPU_PACKS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "eager/gpu/launch.h"
#include "eager/numbers.h"

namespace infini::ops::gpu {

inline constexpr std::size_t kPackSize = 8;

constexpr std::size_t PacksIn(std::size_t elements) {
  return DivideUp(elements, kPackSize);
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
  if constexpr (kIsHalf<From>) {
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

// Kernels compute in one of four types. Each stands for the dtypes it can hold.
template <typename Visitor>
constexpr void VisitComputeType(DataType dtype, const Visitor& visit) {
  if (dtype == DataType::kFloat64) return visit(double{});
  if (rt::IsFloat(dtype)) return visit(float{});
  if (dtype <= DataType::kInt64) return visit(std::int64_t{});
  visit(std::uint64_t{});
}

// Calls `visit` with the type that stores `dtype`, which C stands for.
template <typename C, typename Visitor>
INFINI_DEVICE void VisitStoredType(DataType dtype, const Visitor& visit) {
  if constexpr (std::is_same_v<C, float>) {
    if (dtype == DataType::kFloat16) return visit(Float16{});
    if (dtype == DataType::kBFloat16) return visit(BFloat16{});
  } else if constexpr (std::is_same_v<C, std::int64_t>) {
    if (dtype == DataType::kInt8) return visit(std::int8_t{});
    if (dtype == DataType::kInt16) return visit(std::int16_t{});
    if (dtype == DataType::kInt32) return visit(std::int32_t{});
  } else if constexpr (std::is_same_v<C, std::uint64_t>) {
    if (dtype == DataType::kUInt8 || dtype == DataType::kBool)
      return visit(std::uint8_t{});
    if (dtype == DataType::kUInt16) return visit(std::uint16_t{});
    if (dtype == DataType::kUInt32) return visit(std::uint32_t{});
  }
  visit(C{});
}

template <typename C = float>
INFINI_DEVICE C LoadElement(const std::byte* element, DataType dtype) {
  C value{};
  VisitStoredType<C>(dtype, [&](auto zero) {
    value = Convert<C>(*reinterpret_cast<const decltype(zero)*>(element));
  });
  return value;
}

INFINI_DEVICE void StoreElement(std::byte* element, DataType dtype,
                                float value) {
  VisitStoredType<float>(dtype, [&](auto zero) {
    *reinterpret_cast<decltype(zero)*>(element) =
        Convert<decltype(zero)>(value);
  });
}

// Evenly spaced elements. Packs start at multiples of kPackSize, below
// `length`.
struct Run {
  const std::byte* data;
  std::ptrdiff_t stride;  // In bytes.
  std::size_t length;
  DataType dtype;

  template <typename T>
  INFINI_DEVICE T* At(std::size_t index) const {
    return reinterpret_cast<T*>(const_cast<std::byte*>(data) +
                                static_cast<std::ptrdiff_t>(index) * stride);
  }

  template <typename T>
  INFINI_DEVICE bool IsWholePack(std::size_t begin) const {
    return stride == sizeof(T) && begin + kPackSize <= length &&
           reinterpret_cast<std::uintptr_t>(data) % alignof(Pack<T>) == 0;
  }

  template <typename C = float>
  INFINI_DEVICE Pack<C> Load(std::size_t begin, C padding = 0) const {
    Pack<C> pack;
    VisitStoredType<C>(dtype, [&](auto zero) {
      using T = decltype(zero);
      if (IsWholePack<T>(begin)) {
        const Pack<T> stored = *At<const Pack<T>>(begin);
        INFINI_FOR_PACK(i) pack[i] = Convert<C>(stored[i]);
      } else {
        INFINI_FOR_PACK(i)
        pack[i] =
            begin + i < length ? Convert<C>(*At<const T>(begin + i)) : padding;
      }
    });
    return pack;
  }

  // C stands for this run's dtype, and `pack` may be of any compute type.
  template <typename C, typename From>
  INFINI_DEVICE void StoreAs(std::size_t begin, const Pack<From>& pack) const {
    VisitStoredType<C>(dtype, [&](auto zero) {
      using T = decltype(zero);
      Pack<T> stored;
      INFINI_FOR_PACK(i) stored[i] = Convert<T>(pack[i]);
      if (IsWholePack<T>(begin)) {
        *At<Pack<T>>(begin) = stored;
      } else {
        INFINI_FOR_PACK(i)
        if (begin + i < length) *At<T>(begin + i) = stored[i];
      }
    });
  }

  template <typename C>
  INFINI_DEVICE void Store(std::size_t begin, const Pack<C>& pack) const {
    StoreAs<C>(begin, pack);
  }
};

// Calls `visit(begin)` for this thread's share of the block's packs of a row.
template <typename Visitor>
INFINI_DEVICE void ForEachPack(std::size_t length, const Visitor& visit) {
  for (std::size_t begin = ThreadIndex() * kPackSize; begin < length;
       begin += BlockSize() * kPackSize)
    visit(begin);
}

// A block for each row, for ForEachPack.
inline Geometry RowGeometry(std::size_t rows, std::size_t length) {
  return {length > 0 ? rows : 0, Geometry::WholeWarps(PacksIn(length), 512)};
}

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_PACKS_H_
