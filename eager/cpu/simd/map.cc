// Turns each functor into a loop, for each type that it supports.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "eager/cpu/simd/dispatch.h"
#include "eager/cpu/simd/map.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eager/cpu/simd/map.cc"
#include <hwy/foreach_target.h>

#include "eager/cpu/simd/functors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {
namespace {

template <typename F>
void MapVectors(void* out_data, const void* a_data, const void* b_data,
                std::size_t count, Element parameter) {
  auto* out = static_cast<float*>(out_data);
  const auto* a = static_cast<const float*>(a_data);
  const auto* b = Unary<F, Floats> ? a : static_cast<const float*>(b_data);
  const Floats splat = Splat(parameter.As<float>());
  // In the L1 cache, counting costs a cheap functor as much as its work does.
  constexpr std::size_t kBlock = 4 * kLanes;
  std::size_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    INFINI_UNROLL for (std::size_t j = 0; j < kBlock; j += kLanes) {
      Store(Apply<F>(Load(a + i + j), Load(b + i + j), splat), out + i + j);
    }
  }
  for (; i + kLanes <= count; i += kLanes) {
    Store(Apply<F>(Load(a + i), Load(b + i), splat), out + i);
  }
  if (const std::size_t rest = count - i; HWY_UNLIKELY(rest > 0)) {
    StoreFirst(rest,
               Apply<F>(LoadFirst(rest, a + i), LoadFirst(rest, b + i), splat),
               out + i);
  }
}

// The compiler vectorises these where it can.
template <typename F, typename T>
void MapScalars(void* out_data, const void* a_data, const void* b_data,
                std::size_t count, Element parameter) {
  auto* out = static_cast<T*>(out_data);
  const auto* a = static_cast<const T*>(a_data);
  const auto* b = Unary<F, T> ? a : static_cast<const T*>(b_data);
  const auto value = parameter.As<T>();
  for (std::size_t i = 0; i < count; ++i) out[i] = Apply<F>(a[i], b[i], value);
}

template <typename F, typename T>
constexpr MapRoutine RoutineOf() {
  if constexpr (std::is_same_v<T, float> && Supports<F, Floats>) {
    return &MapVectors<F>;
  } else if constexpr (Supports<F, T>) {
    return &MapScalars<F, T>;
  } else {
    return nullptr;
  }
}

// By DataType. The 16-bit floats and bool are never computed in.
template <typename F>
constexpr std::array<MapRoutine, rt::kDataTypeCount> kRoutinesOf = {
    RoutineOf<F, std::int8_t>(),
    RoutineOf<F, std::int16_t>(),
    RoutineOf<F, std::int32_t>(),
    RoutineOf<F, std::int64_t>(),
    RoutineOf<F, std::uint8_t>(),
    RoutineOf<F, std::uint16_t>(),
    RoutineOf<F, std::uint32_t>(),
    RoutineOf<F, std::uint64_t>(),
    nullptr,
    nullptr,
    RoutineOf<F, float>(),
    RoutineOf<F, double>(),
    nullptr};

MapRoutine Find(Functor functor, DataType compute_type) {
#define INFINI_ROW(name) kRoutinesOf<functor::name>,
  static constexpr std::array kTable = {INFINI_FOR_EACH_FUNCTOR(INFINI_ROW)};
#undef INFINI_ROW
  return kTable[static_cast<std::size_t>(functor)]
               [static_cast<std::uint8_t>(compute_type)];
}

}  // namespace
}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::cpu {

MapRoutine FindMapRoutine(Functor functor, DataType compute_type) {
  return INFINI_SIMD_DISPATCH(Find)(functor, compute_type);
}

}  // namespace infini::ops::cpu
#endif
