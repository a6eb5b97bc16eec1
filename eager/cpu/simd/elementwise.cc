// Turns each functor into a loop, for each type that it supports.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "eager/cpu/functor_cost.h"
#include "eager/cpu/simd/dispatch.h"
#include "eager/cpu/simd/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eager/cpu/simd/elementwise.cc"
#include <hwy/foreach_target.h>

#include "eager/cpu/simd/functors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {
namespace {

// An array's tail goes through the same code as the rest, padded.
HWY_NOINLINE void MapRest(MapRoutine routine, float* out,
                          std::initializer_list<const float*> inputs,
                          std::size_t count) {
  float padded[4][kLanes];
  std::size_t used = 1;
  for (const float* input : inputs) {
    Store(LoadFirst(count, input, 1.0F), padded[used++]);
  }
  routine(padded[0], padded[1], padded[2], padded[3], kLanes);
  StoreFirst(count, Load(padded[0]), out);
}

template <Functor kFunctor, typename F>
void MapVectors(void* out_data, const void* a_data, const void* b_data,
                const void* c_data, std::size_t count) {
  constexpr int kArity = functor::kArity<F, float>;
  auto* out = static_cast<float*>(out_data);
  const auto* a = static_cast<const float*>(a_data);
  const auto* b = kArity > 1 ? static_cast<const float*>(b_data) : a;
  const auto* c = kArity > 2 ? static_cast<const float*>(c_data) : a;
  std::size_t i = 0;
  if constexpr (IsLink(kFunctor)) {
    // In the L1 cache, loop overhead costs a cheap functor as much as its work
    // does.
    constexpr std::size_t kBlock = 4 * kLanes;
    for (; i + kBlock <= count; i += kBlock) {
      INFINI_UNROLL for (std::size_t j = 0; j < kBlock; j += kLanes) {
        Store(ApplyToVectors<F>(Load(a + i + j), Load(b + i + j),
                                Load(c + i + j)),
              out + i + j);
      }
    }
  }
  for (; i + kLanes <= count; i += kLanes) {
    Store(ApplyToVectors<F>(Load(a + i), Load(b + i), Load(c + i)), out + i);
  }
  if (HWY_UNLIKELY(i < count))
    MapRest(&MapVectors<kFunctor, F>, out + i, {a + i, b + i, c + i},
            count - i);
}

// The compiler vectorises these where it can.
template <typename F, typename T>
void MapScalars(void* out_data, const void* a_data, const void* b_data,
                const void* c_data, std::size_t count) {
  constexpr bool kIsBool = std::is_same_v<T, bool>;
  using Stored = std::conditional_t<kIsBool, std::uint8_t, T>;
  constexpr int kArity = functor::kArity<F, Stored>;
  auto* out = static_cast<Stored*>(out_data);
  const auto* a = static_cast<const Stored*>(a_data);
  const auto* b = kArity > 1 ? static_cast<const Stored*>(b_data) : a;
  const auto* c = kArity > 2 ? static_cast<const Stored*>(c_data) : a;
#pragma GCC ivdep
  for (std::size_t i = 0; i < count; ++i) {
    // Through T, any byte of a bool but 0 becomes 1.
    out[i] = functor::Apply<F, Stored>(T(a[i]), T(b[i]), T(c[i]));
  }
}

template <Functor kFunctor, typename F, typename T>
constexpr MapRoutine RoutineOf() {
  if constexpr (std::is_same_v<T, float> && HasVectorForm<F>) {
    return &MapVectors<kFunctor, F>;
  } else if constexpr (functor::kArity<F, T> > 0) {
    return &MapScalars<F, T>;
  } else {
    return nullptr;
  }
}

// By DataType. The 16-bit floats are never computed in.
template <Functor kFunctor, typename F>
constexpr std::array<MapRoutine, rt::kDataTypeCount> kRoutinesOf = {
    RoutineOf<kFunctor, F, std::int8_t>(),
    RoutineOf<kFunctor, F, std::int16_t>(),
    RoutineOf<kFunctor, F, std::int32_t>(),
    RoutineOf<kFunctor, F, std::int64_t>(),
    RoutineOf<kFunctor, F, std::uint8_t>(),
    RoutineOf<kFunctor, F, std::uint16_t>(),
    RoutineOf<kFunctor, F, std::uint32_t>(),
    RoutineOf<kFunctor, F, std::uint64_t>(),
    nullptr,
    nullptr,
    RoutineOf<kFunctor, F, float>(),
    RoutineOf<kFunctor, F, double>(),
    RoutineOf<kFunctor, F, bool>()};

MapRoutine Find(Functor functor, DataType compute_type) {
#define INFINI_ROW(name) kRoutinesOf<Functor::k##name, functor::name>,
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
