// Vectors of float32, loaded from and stored to any narrow float type.
// Highway includes this once per instruction set, so the guard toggles.
#if defined(EAGER_CPU_SIMD_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EAGER_CPU_SIMD_VECTOR_INL_H_
#undef EAGER_CPU_SIMD_VECTOR_INL_H_
#else
#define EAGER_CPU_SIMD_VECTOR_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "infini/ops/types.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<std::int32_t> kInts;
inline constexpr hn::Rebind<std::uint16_t, hn::ScalableTag<float>> kHalves;
inline constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> kFloat16s;
inline constexpr std::size_t kLanes = hn::MaxLanes(kFloats);

using Floats = hn::Vec<hn::ScalableTag<float>>;

// Highway's emulated float16 loses infinities and NaN, and truncates.
#define INFINI_NATIVE_FLOAT16 \
  (HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128)

// Arrays of vectors stay in registers only if their loops are unrolled.
#define INFINI_UNROLL _Pragma("GCC unroll 16")

HWY_INLINE Floats Splat(float value) { return hn::Set(kFloats, value); }

HWY_INLINE float SumLanes(Floats x) {
  return hn::GetLane(hn::SumOfLanes(kFloats, x));
}

// Highway's emulation starts from the lowest finite float, and so loses -inf.
HWY_INLINE float LargestLane(Floats x) {
#if HWY_TARGET == HWY_EMU128
  return *std::max_element(x.raw, x.raw + kLanes);
#else
  return hn::GetLane(hn::MaxOfLanes(kFloats, x));
#endif
}

HWY_INLINE Floats Load(const float* from) { return hn::LoadU(kFloats, from); }

HWY_INLINE Floats Load(const BFloat16* from) {
  const auto bits = hn::PromoteTo(kInts, hn::LoadU(kHalves, &from->bits));
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(bits));
}

HWY_INLINE Floats Load(const Float16* from) {
#if INFINI_NATIVE_FLOAT16
  return hn::PromoteTo(kFloats,
                       hn::BitCast(kFloat16s, hn::LoadU(kHalves, &from->bits)));
#else
  float lanes[kLanes];
  for (std::size_t i = 0; i < kLanes; ++i) lanes[i] = from[i].ToFloat();
  return Load(lanes);
#endif
}

HWY_INLINE void Store(Floats x, float* to) { hn::StoreU(x, kFloats, to); }

// Highway's own demotion truncates; this rounds as BFloat16::FromFloat does.
HWY_INLINE void Store(Floats x, BFloat16* to) {
  const hn::RebindToUnsigned<hn::ScalableTag<float>> words;
  const auto bits = hn::BitCast(words, x);
  const auto high = hn::ShiftRight<16>(bits);
  const auto rounded = hn::ShiftRight<16>(bits + hn::Set(words, 0x7fff) +
                                          (high & hn::Set(words, 1)));
  const auto narrow = hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(x)),
                                     high | hn::Set(words, 0x40), rounded);
  hn::StoreU(hn::DemoteTo(kHalves, hn::BitCast(kInts, narrow)), kHalves,
             &to->bits);
}

HWY_INLINE void Store(Floats x, Float16* to) {
#if INFINI_NATIVE_FLOAT16
  hn::StoreU(hn::BitCast(kHalves, hn::DemoteTo(kFloat16s, x)), kHalves,
             &to->bits);
#else
  float lanes[kLanes];
  Store(x, lanes);
  for (std::size_t i = 0; i < kLanes; ++i) to[i] = Float16::FromFloat(lanes[i]);
#endif
}

// Array tails go through the same vector code as the rest, padded.
template <typename T>
HWY_INLINE Floats LoadFirst(std::size_t count, const T* from, T padding = {}) {
  T lanes[kLanes];
  for (std::size_t i = 0; i < kLanes; ++i)
    lanes[i] = i < count ? from[i] : padding;
  return Load(lanes);
}

template <typename T>
HWY_INLINE void StoreFirst(std::size_t count, Floats x, T* to) {
  T lanes[kLanes];
  Store(x, lanes);
  for (std::size_t i = 0; i < kLanes; ++i) {
    if (i < count) to[i] = lanes[i];
  }
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
