// Trigonometric functions of float32 vectors, and their inverses.
// Highway includes this once per instruction set, so the guard toggles.
#if defined(EAGER_CPU_SIMD_TRIGONOMETRIC_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EAGER_CPU_SIMD_TRIGONOMETRIC_INL_H_
#undef EAGER_CPU_SIMD_TRIGONOMETRIC_INL_H_
#else
#define EAGER_CPU_SIMD_TRIGONOMETRIC_INL_H_
#endif

#include <cmath>
#include <numbers>

#include "eager/cpu/simd/doubles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE::math {

namespace wide {

// x - turns * pi, for whole or half `turns` below 2^23.
HWY_INLINE Doubles LessHalfTurns(Doubles x, Doubles turns) {
  // pi in two parts, the first so short that its product is exact.
  return hn::NegMulAdd(turns, Splat(0x1.10b4611a62633p-29),
                       hn::NegMulAdd(turns, Splat(0x1.921fb54p+1), x));
}

// For |r| <= pi/2: 2.4e-11.
HWY_INLINE Doubles SinNearZero(Doubles r) {
  return r * Polynomial(r * r, 1, -0.16666666626138, 0.0083333311081258,
                        -0.00019840868148649, 2.7525381302025e-06,
                        -2.3888854279124e-08);
}

HWY_INLINE Doubles Sin(Doubles x) {
  const Whole n = Nearest(x, std::numbers::inv_pi);
  return hn::Xor(SinNearZero(LessHalfTurns(x, n.value)), n.SignIfOdd());
}

// cos(x) = (-1)^n sin(x - (n - 1/2) pi)
HWY_INLINE Doubles Cos(Doubles x) {
  const Whole n =
      Nearest(x + Splat(std::numbers::pi / 2), std::numbers::inv_pi);
  return hn::Xor(SinNearZero(LessHalfTurns(x, n.value - Splat(0.5))),
                 n.SignIfOdd());
}

HWY_INLINE Doubles Tan(Doubles x) {
  const Whole n = Nearest(x, 2 * std::numbers::inv_pi);
  const Doubles r = LessHalfTurns(x, n.value * Splat(0.5));
  // Lambert's continued fraction, cut after six terms. For |r| <= pi/4: 6e-11.
  const Doubles rise = r * Polynomial(r * r, 10395, -1260, 21.0);
  const Doubles run = Polynomial(r * r, 10395, -4725, 210.0, -1.0);
  const auto odd =
      hn::RebindMask(kDoubles, hn::TestBit(n.bits, hn::Set(kWords, 1)));
  return hn::IfThenElse(odd, hn::Neg(run), rise) /
         hn::IfThenElse(odd, rise, run);
}

HWY_INLINE Doubles Sinc(Doubles x) {
  const Whole n = Nearest(x);
  const Doubles pi = Splat(std::numbers::pi);
  return hn::Xor(SinNearZero((x - n.value) * pi), n.SignIfOdd()) / (x * pi);
}

// For |x| <= 1/2, given its square too: 2.8e-10.
HWY_INLINE Doubles AsinNearZero(Doubles x, Doubles square) {
  return x * Polynomial(square, 1, 0.16666659991281, 0.075005041858677,
                        0.044516954780069, 0.031807722429605, 0.014438588182851,
                        0.037516474850822);
}

// For x >= 0. Above 1/2, asin(x) = pi/2 - 2 asin(sqrt((1 - x) / 2)).
HWY_INLINE Doubles Asin(Doubles x) {
  const auto near_zero = x < Splat(0.5);
  const Doubles square = hn::NegMulAdd(x, Splat(0.5), Splat(0.5));
  const Doubles angle = AsinNearZero(
      hn::IfThenElse(near_zero, x, hn::Sqrt(square)), hn::Min(x * x, square));
  return hn::IfThenElse(
      near_zero, angle,
      hn::NegMulAdd(angle, Splat(2), Splat(std::numbers::pi / 2)));
}

// Near x = 1 this undoes the subtraction in Asin, for which there are bits to
// spare.
HWY_INLINE Doubles Acos(Doubles x) {
  return Splat(std::numbers::pi / 2) - hn::CopySign(Asin(hn::Abs(x)), x);
}

// The angle of the point (x, y), for y >= 0. Not for two zeros or infinities.
HWY_INLINE Doubles Atan2(Doubles y, Doubles x) {
  const Doubles run = hn::Abs(x);
  const auto steep = y > run;
  const Doubles t =
      hn::IfThenElse(steep, run, y) / hn::IfThenElse(steep, y, run);
  // atan(t) for t <= 1: 4e-10.
  const Doubles flat =
      t * Polynomial(t * t, 1, -0.33333326898127, 0.19999671069388,
                     -0.14279832339107, 0.11058218972239, -0.088110736417248,
                     0.067415566411578, -0.044689370305521, 0.022539380221912,
                     -0.0073177270351226, 0.0011137427927685);
  const Doubles acute =
      hn::IfThenElse(steep, Splat(std::numbers::pi / 2) - flat, flat);
  return hn::IfThenElse(x < Splat(0), Splat(std::numbers::pi) - acute, acute);
}

HWY_INLINE Doubles Atan(Doubles x) { return Atan2(x, Splat(1)); }

}  // namespace wide

// Reducing a huge angle needs more bits of pi than LessHalfTurns has.
template <auto kFunction, double (*kOfHugeAngle)(double)>
HWY_INLINE Floats OfAngle(Floats x) {
  return Patched<kOfHugeAngle>(InDoubles<kFunction>(x),
                               hn::Abs(x) > Splat(0x1p24F), x);
}

HWY_INLINE Floats Sin(Floats x) { return OfAngle<wide::Sin, std::sin>(x); }
HWY_INLINE Floats Cos(Floats x) { return OfAngle<wide::Cos, std::cos>(x); }
HWY_INLINE Floats Tan(Floats x) { return OfAngle<wide::Tan, std::tan>(x); }

HWY_INLINE Floats SinOverX(Floats x) {
  return hn::IfThenElse(x == Splat(0), Splat(1), Sin(x) / x);
}

// sin(pi x) / (pi x)
HWY_INLINE Floats Sinc(Floats x) {
  // From 2^23 on, x is whole and the result 0, or NaN for infinity.
  const Floats result = hn::IfThenElse(hn::Abs(x) < Splat(0x1p23F),
                                       InDoubles<wide::Sinc>(x), x * Splat(0));
  return hn::IfThenElse(x == Splat(0), Splat(1), result);
}

HWY_INLINE Floats Asin(Floats x) {
  return hn::CopySign(InDoubles<wide::Asin>(hn::Abs(x)), x);
}
HWY_INLINE Floats Acos(Floats x) { return InDoubles<wide::Acos>(x); }
HWY_INLINE Floats Atan(Floats x) {
  return hn::CopySign(InDoubles<wide::Atan>(hn::Abs(x)), x);
}

HWY_INLINE Floats Atan2(Floats y, Floats x) {
  Floats rise = hn::Abs(y);
  // Two zeros point along the axis, and two infinities along a diagonal.
  const FloatMask tie = rise == hn::Abs(x);
  rise = hn::IfThenElse(hn::And(tie, rise > Splat(0)), Splat(1), rise);
  x = hn::IfThenElse(tie, hn::CopySign(Splat(1), x), x);
  return hn::CopySign(InDoubles<wide::Atan2>(rise, x), y);
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
