// Transcendental functions of float32 vectors. Highway's own mishandle
// overflow and NaN, and it has no erf.
// Highway includes this once per instruction set, so the guard toggles.
#if defined(EAGER_CPU_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EAGER_CPU_SIMD_MATH_INL_H_
#undef EAGER_CPU_SIMD_MATH_INL_H_
#else
#define EAGER_CPU_SIMD_MATH_INL_H_
#endif

#include <numbers>

#include "eager/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

// Coefficients go from the constant term up.
template <typename... Higher>
HWY_INLINE Floats Polynomial(Floats x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat(constant);
  } else {
    return hn::MulAdd(Polynomial(x, higher...), x, Splat(constant));
  }
}

// These keep NaN. Of the Min and Max instructions, only x86's do: they give
// their second operand.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
HWY_INLINE Floats AtMost(Floats x, float limit) {
  return hn::Min(Splat(limit), x);
}
HWY_INLINE Floats AtLeast(Floats x, float limit) {
  return hn::Max(Splat(limit), x);
}
#else
HWY_INLINE Floats AtMost(Floats x, float limit) {
  return hn::IfThenElse(x > Splat(limit), Splat(limit), x);
}
HWY_INLINE Floats AtLeast(Floats x, float limit) {
  return hn::IfThenElse(x < Splat(limit), Splat(limit), x);
}
#endif

using Ints = hn::Vec<hn::ScalableTag<std::int32_t>>;

HWY_INLINE Floats PowerOfTwo(Ints exponent) {
  return hn::BitCast(kFloats,
                     hn::ShiftLeft<23>(exponent + hn::Set(kInts, 127)));
}

// Two factors reach both subnormals and infinity.
HWY_INLINE Floats TimesPowerOfTwo(Floats x, Ints exponent) {
  const Ints half = hn::ShiftRight<1>(exponent);
  return x * PowerOfTwo(half) * PowerOfTwo(exponent - half);
}

// Adding this rounds to a whole number, left in the low bits of the sum.
inline constexpr float kRoundingShift = 0x1.8p23F;

HWY_INLINE Ints RoundedOff(Floats shifted) {
  return hn::BitCast(kInts, shifted) -
         hn::BitCast(kInts, Splat(kRoundingShift));
}

// exp(x) = 2^exponent * (1 + excess)
struct SplitExp {
  Ints exponent;
  Floats excess;
};

HWY_INLINE SplitExp SplitExpOf(Floats x) {
  const Floats shifted =
      hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), Splat(kRoundingShift));
  const Floats whole = shifted - Splat(kRoundingShift);
  // ln 2 in two parts, the first so short that its product is exact.
  constexpr float kLn2High = 0x1.62e4p-1F;
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  const Floats r = hn::NegMulAdd(whole, Splat(kLn2Low),
                                 hn::NegMulAdd(whole, Splat(kLn2High), x));
  // Taylor's series, cut where the rest is a tenth of an ULP for |r| < 0.35.
  const Floats tail = Polynomial(r, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120,
                                 1.0F / 720, 1.0F / 5040);
  return {RoundedOff(shifted), hn::MulAdd(tail, r * r, r)};
}

HWY_INLINE Floats Exp(Floats x) {
  // Past these, the result is 0 or infinite anyway.
  const SplitExp split = SplitExpOf(AtMost(AtLeast(x, -104), 89));
  return TimesPowerOfTwo(split.excess + Splat(1), split.exponent);
}

// Cheaper, for x <= 0 or NaN. What would be nearly subnormal is 0.
HWY_INLINE Floats ExpOfNonPositive(Floats x) {
  const SplitExp split = SplitExpOf(x);
  const Floats power = PowerOfTwo(split.exponent);
  return hn::IfThenZeroElse(x < Splat(-87),
                            hn::MulAdd(power, split.excess, power));
}

HWY_INLINE Floats HyperbolicTangent(Floats x) {
  // From exp(2|x|) - 1, formed so that small x loses nothing.
  const SplitExp split = SplitExpOf(AtMost(hn::Abs(x + x), 20));
  const Floats power = PowerOfTwo(split.exponent);
  const Floats grown = hn::MulAdd(power, split.excess, power - Splat(1));
  return hn::CopySign(grown / (grown + Splat(2)), x);
}

// x * sigmoid(gate)
HWY_INLINE Floats Gated(Floats x, Floats gate) {
  return x / (Splat(1) + Exp(hn::Neg(gate)));
}

// The standard normal distribution function.
HWY_INLINE Floats NormalCdf(Floats x) {
  // The tail beyond |x| is exp(-x^2 / 2) * t * p(t). The coefficients are a
  // least-squares fit of that for |x| < 14.5, with relative error 2e-8.
  const Floats t = Splat(1) / hn::MulAdd(hn::Abs(x), Splat(0.25F), Splat(1));
  const Floats p =
      Polynomial(t, 0.099745363F, 0.0995404124F, 0.095128879F, 0.0737616345F,
                 0.08166565F, 0.0218405612F, 0.0176365096F, 0.0596352331F,
                 -0.066144146F, 0.0171899032F);
  const Floats tail = ExpOfNonPositive(x * x * Splat(-0.5F)) * (t * p);
  return hn::IfThenElse(x < Splat(0), tail, Splat(1) - tail);
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
