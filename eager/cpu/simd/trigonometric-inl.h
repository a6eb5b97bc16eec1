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

#include "eager/cpu/simd/compensated-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE::math {

namespace wide {

// x - turns * pi, for whole or half `turns` below 2^23.
HWY_INLINE Doubles LessHalfTurns(Doubles x, Doubles turns) {
  // pi in two parts, the first so short that its product is exact.
  return hn::NegMulAdd(turns, Splat(0x1.10b4611a62633p-29),
                       hn::NegMulAdd(turns, Splat(0x1.921fb54p+1), x));
}

// For |r| <= pi/2: 6.1e-9.
HWY_INLINE Doubles SinNearZero(Doubles r) {
  return r * Polynomial(r * r, 1, -0.16666659550542, 0.008333066248644,
                        -0.00019809603070284, 2.6057809776352e-06);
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

// A small angle, as `rough * (1 + excess)`.
struct Angle {
  // quarter_turns * pi/2 + factor * this
  HWY_INLINE Floats From(Floats quarter_turns, Floats factor) const {
    constexpr TwoParts kQuarterTurn(std::numbers::pi / 2);
    return SumOfParts(
        quarter_turns * Splat(kQuarterTurn.high), factor, rough,
        Fused(factor * rough, excess, quarter_turns * Splat(kQuarterTurn.low)));
  }

  Floats rough;
  Floats excess;
};

// asin(size), or where it is `steep`, asin(sqrt((1 - size) / 2)). The former is
// pi/2 less twice the latter.
HWY_INLINE Angle ReducedAsin(Floats size, FloatMask steep) {
  const Floats square = hn::IfThenElse(
      steep, hn::NegMulAdd(size, Splat(0.5F), Splat(0.5F)), size * size);
  const Floats sine = hn::IfThenElse(steep, hn::Sqrt(square), size);
  // The share that the root lost. Negating the bits gives about 1 / (2 square).
  const Floats half_inverse = hn::BitCast(
      kFloats, hn::Set(kInts, 0x7e731000) - hn::BitCast(kInts, square));
  const Floats lost = hn::IfThenElseZero(
      steep, Fused(hn::Neg(sine), sine, square) * half_inverse);
  // asin(s) = s + s^3 * curve, for s <= 1/2: 4.9e-9.
  const Floats curve =
      FusedPolynomial(square, 0.166667521F, 0.0749531016F, 0.0454690196F,
                      0.0241855029F, 0.042157013F);
  return {sine, Fused(square, curve, lost)};
}

HWY_INLINE Floats Asin(Floats x) {
  const FloatMask steep = hn::Abs(x) > Splat(0.5F);
  return hn::CopySign(ReducedAsin(hn::Abs(x), steep)
                          .From(hn::IfThenElseZero(steep, Splat(1)),
                                hn::IfThenElse(steep, Splat(-2), Splat(1))),
                      x);
}

HWY_INLINE Floats Acos(Floats x) {
  const FloatMask steep = hn::Abs(x) > Splat(0.5F);
  const Floats sign = hn::CopySign(Splat(1), x);
  return ReducedAsin(hn::Abs(x), steep)
      .From(Splat(1) - hn::IfThenElseZero(steep, sign),
            sign * hn::IfThenElse(steep, Splat(2), Splat(-1)));
}

// Above 1, atan(x) = pi/2 - atan(1 / x).
HWY_INLINE Floats Atan(Floats x) {
  // Past 2^30, the result rounds to pi/2.
  const Floats size = AtMost(hn::Abs(x), 0x1p30F);
  const FloatMask steep = size > Splat(1);
  const Floats t = hn::IfThenElse(steep, Splat(1) / size, size);
  const Floats square = t * t;
  // The share that the division lost, times roughly the slope of atan.
  const Floats lost = hn::IfThenElseZero(
      steep, Fused(hn::Neg(t), size, Splat(1)) *
                 hn::NegMulAdd(square, Splat(0.53F), Splat(1)));
  // atan(t) = t + t^3 * curve, for t <= 1: 2.6e-9.
  const Floats curve =
      FusedPolynomial(square, -0.333332986F, 0.199985325F, -0.142640769F,
                      0.109513417F, -0.0840103626F, 0.0579171032F,
                      -0.0311382636F, 0.0108937267F, -0.00178902934F);
  const Angle angle{t, Fused(square, curve, lost)};
  return hn::CopySign(angle.From(hn::IfThenElseZero(steep, Splat(1)),
                                 hn::IfThenElse(steep, Splat(-1), Splat(1))),
                      x);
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
