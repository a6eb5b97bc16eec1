// Packs of elements whose dtype is known only at run time.
#ifndef EAGER_GPU_PACKS_H_
#define EAGER_GPU_PACKS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "eager/core/numbers.h"
#include "eager/gpu/launch.h"
#include "eager/gpu/typed_packs.h"

namespace infini::ops::gpu {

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

// A TypedRun whose dtype is known only at run time.
struct Run {
  const std::byte* data;
  std::ptrdiff_t stride;
  std::size_t length;
  DataType dtype;

  template <typename T>
  INFINI_DEVICE TypedRun<T> As(T /*zero*/) const {
    return {data, stride, length};
  }

  template <typename C = float>
  INFINI_DEVICE Pack<C> Load(std::size_t begin, C padding = 0) const {
    Pack<C> pack;
    VisitStoredType<C>(
        dtype, [&](auto zero) { pack = As(zero).Load(begin, padding); });
    return pack;
  }

  // C stands for this run's dtype, and `pack` may be of any compute type.
  template <typename C, typename From>
  INFINI_DEVICE void StoreAs(std::size_t begin, const Pack<From>& pack) const {
    VisitStoredType<C>(dtype, [&](auto zero) { As(zero).Store(begin, pack); });
  }

  template <typename C>
  INFINI_DEVICE void Store(std::size_t begin, const Pack<C>& pack) const {
    StoreAs<C>(begin, pack);
  }
};

// A block for each row, for ForEachPack.
inline Geometry RowGeometry(std::size_t rows, std::size_t length) {
  return {length > 0 ? rows : 0, Geometry::WholeWarps(PacksIn(length), 512)};
}

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_PACKS_H_
