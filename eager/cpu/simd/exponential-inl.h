// Exponentials, logarithms, powers and hyperbolic functions of float32 vectors.
// Highway includes this once per instruction set, so the guard toggles.
#if defined(EAGER_CPU_SIMD_EXPONENTIAL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EAGER_CPU_SIMD_EXPONENTIAL_INL_H_
#undef EAGER_CPU_SIMD_EXPONENTIAL_INL_H_
#else
#define EAGER_CPU_SIMD_EXPONENTIAL_INL_H_
#endif

#include <cmath>
#include <numbers>

#include "eager/cpu/simd/compensated-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE::math {

namespace wide {

// 2^x = power * (1 + excess)
struct SplitPower {
  Doubles power;
  Doubles excess;
};

// For |x| < 1022.
HWY_INLINE SplitPower SplitPowerOf(Doubles x) {
  const Whole whole = Nearest(x);
  const Doubles r = x - whole.value;
  // (2^r - 1) / r for |r| <= 1/2: 2.4e-10.
  const Doubles slope =
      Polynomial(r, std::numbers::ln2, 0.24022650907975, 0.055504107678944,
                 0.0096180585564624, 0.0013333647771444, 0.000154608998797,
                 1.5256275167191e-05);
  return {FromBits(hn::ShiftLeft<52>(whole.bits) + BitsOf(Splat(1))),
          slope * r};
}

HWY_INLINE Doubles Exp2(Doubles x) {
  const auto [power, excess] = SplitPowerOf(x);
  return hn::MulAdd(power, excess, power);
}

HWY_INLINE Doubles Exp(Doubles x) {
  return Exp2(x * Splat(std::numbers::log2e));
}

HWY_INLINE Doubles Expm1(Doubles x) {
  const auto [power, excess] = SplitPowerOf(x * Splat(std::numbers::log2e));
  return hn::MulAdd(power, excess, power - Splat(1));
}

// The natural logarithm of a positive, finite x, times `scale`.
HWY_INLINE Doubles ScaledLog(Doubles x, double scale) {
  // x = power * m, with power = 2^exponent and m between sqrt(1/2) and sqrt(2).
  const Doubles moved = x * Splat(std::numbers::sqrt2);
  const Doubles power = hn::And(moved, Splat(HUGE_VAL));
  const Doubles exponent =
      hn::Or(FromBits(hn::ShiftRight<52>(BitsOf(moved))), Splat(0x1p52)) -
      Splat(0x1p52 + 1023);
  // log(m) = 2 atanh(s). That over s, in s^2: 4.8e-12, which Pow needs.
  const Doubles s = (x - power) / (x + power);
  const Doubles slope = Polynomial(
      s * s, scale * 2, scale * 0.66666665648236, scale * 0.40000334634284,
      scale * 0.28537340208824, scale * 0.23581607990569);
  return hn::MulAdd(slope, s, exponent * Splat(scale * std::numbers::ln2));
}

HWY_INLINE Doubles Log(Doubles x) { return ScaledLog(x, 1); }
HWY_INLINE Doubles Log2(Doubles x) { return ScaledLog(x, std::numbers::log2e); }
HWY_INLINE Doubles Log1p(Doubles x) { return Log(Splat(1) + x); }

HWY_INLINE Doubles Pow(Doubles x, Doubles y) {
  // Past these, the float32 result is 0 or infinite anyway.
  return Exp2(hn::Min(hn::Max(y * Log2(x), Splat(-200)), Splat(200)));
}

HWY_INLINE Doubles Sinh(Doubles x) {
  const Doubles grown = Expm1(x);
  return (grown + grown / (grown + Splat(1))) * Splat(0.5);
}

HWY_INLINE Doubles Cosh(Doubles x) {
  const Doubles grown = Exp(x);
  return hn::MulAdd(grown, Splat(0.5), Splat(0.5) / grown);
}

HWY_INLINE Doubles Asinh(Doubles x) {
  return Log(x + hn::Sqrt(hn::MulAdd(x, x, Splat(1))));
}

HWY_INLINE Doubles Acosh(Doubles x) {
  return Log(x + hn::Sqrt(hn::MulAdd(x, x, Splat(-1))));
}

HWY_INLINE Doubles Atanh(Doubles x) {
  return ScaledLog((Splat(1) + x) / (Splat(1) - x), 0.5);
}

}  // namespace wide

// Makes `result` right at the edges of a function like the logarithm: `at_edge`
// for x = edge, NaN below it or for NaN, and infinity for infinity.
HWY_INLINE Floats AboveEdge(Floats result, Floats x, float edge,
                            float at_edge) {
  const FloatMask inside = hn::And(x > Splat(edge), x < Splat(kInfinity));
  if (HWY_LIKELY(hn::AllTrue(kFloats, inside))) return result;
  const Floats outside =
      hn::IfThenElse(x == Splat(edge), Splat(at_edge),
                     hn::IfThenElse(x < Splat(edge), Splat(kNan), x));
  return hn::IfThenElse(inside, result, outside);
}

// For a function that rounds to x itself there, whose formula would lose x in
// a sum with 1. It also keeps the sign of zero.
HWY_INLINE Floats IdentityNearZero(Floats result, Floats x) {
  return hn::IfThenElse(hn::Abs(x) < Splat(0x1p-24F), x, result);
}

using HWY_NAMESPACE::Exp;

HWY_INLINE Floats Exp2(Floats x) {
  // Past these, the result is 0 or infinite anyway.
  x = AtMost(AtLeast(x, -151), 129);
  const Floats shifted = x + Splat(kRoundingShift);
  const Floats r = x - (shifted - Splat(kRoundingShift));
  // 2^r for |r| <= 1/2: 2e-9.
  return TimesPowerOfTwo(
      Polynomial(r, 1, 0.693147203F, 0.240226479F, 0.0555033247F,
                 0.00961843736F, 0.00133988744F, 0.000153533618F),
      RoundedOff(shifted));
}

HWY_INLINE Floats Expm1(Floats x) {
  return hn::CopySign(InDoubles<wide::Expm1>(AtMost(AtLeast(x, -20), 89)), x);
}

// The natural logarithm of x / 2^halvings, times `scale`, for a normal x.
HWY_INLINE Floats LogOfNormal(Floats x, Floats halvings, double scale) {
  const TwoParts slope(scale);
  const TwoParts per_doubling(scale * std::numbers::ln2, 8);
  // x = 2^exponent * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const Ints bits = hn::BitCast(kInts, x);
  const Ints doublings = hn::ShiftRight<23>(
      bits - hn::BitCast(kInts, Splat(std::numbers::sqrt2_v<float> / 2)));
  const Floats f =
      hn::BitCast(kFloats, bits - hn::ShiftLeft<23>(doublings)) - Splat(1);
  const Floats exponent = hn::ConvertTo(kFloats, doublings) - halvings;
  // log(1 + f) = f + f^2 * curve: 4.2e-9.
  const auto scaled = [&](double each) {
    return static_cast<float>(each * scale);
  };
  const Floats curve = FusedPolynomial(
      f, scaled(-0.499999881), scaled(0.333333254), scaled(-0.250016004),
      scaled(0.20002), scaled(-0.166087627), scaled(0.14181219),
      scaled(-0.132446885), scaled(0.129084989), scaled(-0.0762286186));
  const Floats rest = Fused(f, Fused(f, curve, Splat(slope.low)),
                            exponent * Splat(per_doubling.low));
  return SumOfParts(exponent * Splat(per_doubling.high), f, Splat(slope.high),
                    rest);
}

HWY_INLINE Floats ScaledLog(Floats x, double scale) {
  const FloatMask tiny = x < Splat(0x1p-126F);
  if (HWY_LIKELY(hn::AllTrue(kFloats, hn::AndNot(tiny, x < Splat(kInfinity)))))
    return LogOfNormal(x, Splat(0), scale);
  return AboveEdge(LogOfNormal(hn::IfThenElse(tiny, x * Splat(0x1p23F), x),
                               hn::IfThenElseZero(tiny, Splat(23)), scale),
                   x, 0, -kInfinity);
}

HWY_INLINE Floats Log(Floats x) { return ScaledLog(x, 1); }
HWY_INLINE Floats Log2(Floats x) { return ScaledLog(x, std::numbers::log2e); }
HWY_INLINE Floats Log10(Floats x) { return ScaledLog(x, std::numbers::log10e); }
HWY_INLINE Floats Log1p(Floats x) {
  return AboveEdge(IdentityNearZero(InDoubles<wide::Log1p>(x), x), x, -1,
                   -kInfinity);
}

// Makes `size`, which is |x|^y for finite x other than 0, into C's pow.
HWY_INLINE Floats WithCasesOfPow(Floats size, Floats x, Floats y) {
  const Floats base = hn::Abs(x);
  const FloatMask zero = base == Splat(0);
  size = hn::IfThenElse(
      hn::Or(zero, base == Splat(kInfinity)),
      hn::IfThenElseZero(hn::Xor(zero, y > Splat(0)), Splat(kInfinity)), size);
  size = hn::IfThenElse(hn::Or(hn::IsNaN(x), hn::IsNaN(y)), x + y, size);
  size =
      hn::IfThenElse(hn::Or(base == Splat(1), y == Splat(0)), Splat(1), size);

  const Floats half = y * Splat(0.5F);
  const FloatMask whole = hn::Floor(y) == y;
  const FloatMask odd = hn::And(whole, hn::Floor(half) != half);
  const FloatMask negative = hn::And(x<Splat(0), x> Splat(-kInfinity));
  return hn::IfThenElse(hn::AndNot(whole, negative), Splat(kNan),
                        hn::IfThenElse(odd, hn::CopySign(size, x), size));
}

HWY_INLINE Floats Pow(Floats x, Floats y) {
  const Floats size = InDoubles<wide::Pow>(hn::Abs(x), y);
  const FloatMask plain =
      hn::And(x > Splat(0), x + hn::Abs(y) < Splat(kInfinity));
  return hn::AllTrue(kFloats, plain) ? size : WithCasesOfPow(size, x, y);
}

HWY_INLINE Floats Sinh(Floats x) {
  return hn::CopySign(InDoubles<wide::Sinh>(AtMost(hn::Abs(x), 90)), x);
}
HWY_INLINE Floats Cosh(Floats x) {
  return InDoubles<wide::Cosh>(AtMost(hn::Abs(x), 90));
}
HWY_INLINE Floats Tanh(Floats x) { return HyperbolicTangent(x); }

HWY_INLINE Floats Asinh(Floats x) {
  const Floats size = hn::Abs(x);
  // Below 2^-13, x^3 / 6 is lost in rounding.
  const FloatMask ordinary =
      hn::And(size > Splat(0x1p-13F), size < Splat(kInfinity));
  return hn::IfThenElse(ordinary, hn::CopySign(InDoubles<wide::Asinh>(size), x),
                        x);
}
HWY_INLINE Floats Acosh(Floats x) {
  return AboveEdge(InDoubles<wide::Acosh>(x), x, 1, 0);
}

// Makes `result` right for an odd function with poles at -1 and 1.
HWY_INLINE Floats BetweenPoles(Floats result, Floats x) {
  const Floats size = hn::Abs(x);
  return hn::IfThenElse(
      size < Splat(1), result,
      x * hn::IfThenElse(size == Splat(1), Splat(kInfinity), Splat(kNan)));
}

HWY_INLINE Floats Atanh(Floats x) {
  return BetweenPoles(IdentityNearZero(InDoubles<wide::Atanh>(x), x), x);
}

HWY_INLINE Floats Sigmoid(Floats x) {
  // exp(-x) would overflow while the result is still above 0.
  const Floats small = Exp(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(x < Splat(0), small, Splat(1)) / (Splat(1) + small);
}

HWY_INLINE Floats LogSigmoid(Floats x) {
  const Floats small = Exp(hn::Neg(hn::Abs(x)));
  // log(1 + small) = 2 atanh(s / 2). That over s, in s^2: 4.5e-9.
  const Floats s = small / hn::MulAdd(small, Splat(0.5F), Splat(1));
  const Floats tail = Polynomial(s * s, 0.0833330203F, 0.0125067275F,
                                 0.00218764040F, 0.000547109765F);
  return AtMost(x, 0) - hn::MulAdd(s * s * s, tail, s);
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
