// Computing a function of float32 vectors in float64. With 29 spare bits and no
// overflow, a plain formula gives a nearly correctly rounded result, with or
// without FMA.
// Highway includes this once per instruction set, so the guard toggles.
#if defined(EAGER_CPU_SIMD_DOUBLES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EAGER_CPU_SIMD_DOUBLES_INL_H_
#undef EAGER_CPU_SIMD_DOUBLES_INL_H_
#else
#define EAGER_CPU_SIMD_DOUBLES_INL_H_
#endif

#include <cstddef>
#include <cstdint>
#include <limits>

#include "eager/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE::math {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

using FloatMask = hn::Mask<hn::ScalableTag<float>>;

// Replaces the `rare` lanes of `result`, and only those, with what a scalar
// function gives for them.
template <auto kFunction, typename... Operands>
HWY_INLINE Floats Patched(Floats result, FloatMask rare, Operands... operands) {
  if (HWY_LIKELY(hn::AllFalse(kFloats, rare))) return result;
  float lanes[kLanes];
  for (std::size_t i = 0; i < kLanes; ++i)
    lanes[i] = static_cast<float>(kFunction(hn::ExtractLane(operands, i)...));
  return hn::IfThenElse(rare, Load(lanes), result);
}

// Functions of float64 vectors that hold float32 values. They are accurate to
// about 2^-30, and leave special values to their callers. A polynomial or a
// ratio of two is a minimax fit; its comment gives the relative error.
namespace wide {

inline constexpr hn::ScalableTag<double> kDoubles;
inline constexpr hn::ScalableTag<std::uint64_t> kWords;

using Doubles = hn::Vec<hn::ScalableTag<double>>;
using Words = hn::Vec<hn::ScalableTag<std::uint64_t>>;

HWY_INLINE Doubles Splat(double value) { return hn::Set(kDoubles, value); }
HWY_INLINE Words BitsOf(Doubles x) { return hn::BitCast(kWords, x); }
HWY_INLINE Doubles FromBits(Words bits) { return hn::BitCast(kDoubles, bits); }
HWY_INLINE Doubles MulAdd(Doubles a, Doubles b, Doubles c) {
  return hn::MulAdd(a, b, c);
}

// Coefficients go from the constant term up. Taking them in pairs halves the
// chain of dependent operations.
template <typename... Higher>
HWY_INLINE Doubles Polynomial(Doubles x, double constant, double linear,
                              Higher... higher) {
  const Doubles low = hn::MulAdd(x, Splat(linear), Splat(constant));
  if constexpr (sizeof...(higher) == 0) {
    return low;
  } else if constexpr (sizeof...(higher) == 1) {
    return hn::MulAdd(Splat(higher...), x * x, low);
  } else {
    return hn::MulAdd(Polynomial(x, higher...), x * x, low);
  }
}

// A whole number, and a word whose low bits are those of that number.
struct Whole {
  Doubles value;
  Words bits;

  // The sign bit if the number is odd, else zero.
  Doubles SignIfOdd() const { return FromBits(hn::ShiftLeft<63>(bits)); }
};

// The whole number nearest to x * scale, which must be below 2^51.
HWY_INLINE Whole Nearest(Doubles x, double scale = 1) {
  const Doubles magic = Splat(0x1.8p52);
  const Doubles shifted = hn::MulAdd(x, Splat(scale), magic);
  return {shifted - magic, BitsOf(shifted)};
}

}  // namespace wide

// Widens the operands, applies a function from `wide`, and rounds once.
template <auto kFunction, typename... Operands>
HWY_INLINE Floats InDoubles(Operands... operands) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  // Highway's emulated demotion turns infinities into finite numbers.
  float lanes[kLanes];
  for (std::size_t i = 0; i < kLanes; ++i) {
    lanes[i] = static_cast<float>(
        hn::GetLane(kFunction(wide::Splat(hn::ExtractLane(operands, i))...)));
  }
  return Load(lanes);
#else
  const hn::Half<hn::ScalableTag<float>> half;
  const wide::Doubles lower = kFunction(
      hn::PromoteTo(wide::kDoubles, hn::LowerHalf(half, operands))...);
  const wide::Doubles upper = kFunction(
      hn::PromoteTo(wide::kDoubles, hn::UpperHalf(half, operands))...);
  return hn::Combine(kFloats, hn::DemoteTo(half, upper),
                     hn::DemoteTo(half, lower));
#endif
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
