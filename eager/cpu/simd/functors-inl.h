// The functors of eager/ops/functors/ again, on vectors of float32. One that is
// not here runs an element at a time.
// Highway includes this once per instruction set, so the guard toggles.
#if defined(EAGER_CPU_SIMD_FUNCTORS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EAGER_CPU_SIMD_FUNCTORS_INL_H_
#undef EAGER_CPU_SIMD_FUNCTORS_INL_H_
#else
#define EAGER_CPU_SIMD_FUNCTORS_INL_H_
#endif

#include <numbers>

#include "eager/cpu/simd/elementary-inl.h"
#include "eager/cpu/simd/math-inl.h"
#include "eager/ops/functors/all.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

#define INFINI_FORM(Name, ...) HWY_INLINE Floats Of(functor::Name, __VA_ARGS__)

using Mask = hn::Mask<hn::ScalableTag<float>>;

HWY_INLINE Floats Truth(Mask mask) {
  return hn::IfThenElseZero(mask, Splat(1));
}
HWY_INLINE Floats Untruth(Mask mask) {
  return hn::IfThenZeroElse(mask, Splat(1));
}
HWY_INLINE Mask IsZero(Floats x) { return x == Splat(0); }

// Arithmetic

INFINI_FORM(Add, Floats a, Floats b) { return a + b; }
INFINI_FORM(AddScaled, Floats a, Floats b, Floats alpha) {
  return hn::MulAdd(alpha, b, a);
}
INFINI_FORM(Sub, Floats a, Floats b) { return a - b; }
INFINI_FORM(SubScaled, Floats a, Floats b, Floats alpha) {
  return hn::NegMulAdd(alpha, b, a);
}
INFINI_FORM(Mul, Floats a, Floats b) { return a * b; }
INFINI_FORM(Square, Floats x) { return x * x; }
INFINI_FORM(Cube, Floats x) { return x * x * x; }
INFINI_FORM(Neg, Floats x) { return hn::Neg(x); }
INFINI_FORM(Abs, Floats x) { return hn::Abs(x); }
INFINI_FORM(Sign, Floats x) {
  return Truth(x > Splat(0)) - Truth(x < Splat(0));
}
INFINI_FORM(Copysign, Floats a, Floats b) { return hn::CopySign(a, b); }
INFINI_FORM(Div, Floats a, Floats b) { return a / b; }
INFINI_FORM(Reciprocal, Floats x) { return Splat(1) / x; }
INFINI_FORM(Fmod, Floats a, Floats b) { return math::Fmod(a, b); }

HWY_INLINE Mask WasRoundedUp(Floats rest, Floats divisor) {
  return hn::AndNot(IsZero(rest), hn::Xor(rest > Splat(0), divisor > Splat(0)));
}
INFINI_FORM(Remainder, Floats a, Floats b) {
  const Floats rest = math::Fmod(a, b);
  return hn::IfThenElse(WasRoundedUp(rest, b), rest + b, rest);
}

// Highway's emulated rounding is wrong at the edges.
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
INFINI_FORM(Ceil, Floats x) { return hn::Ceil(x); }
INFINI_FORM(Floor, Floats x) { return hn::Floor(x); }
INFINI_FORM(Trunc, Floats x) { return hn::Trunc(x); }
INFINI_FORM(Round, Floats x) { return hn::Round(x); }
INFINI_FORM(Frac, Floats x) { return x - hn::Trunc(x); }
INFINI_FORM(RoundToFraction, Floats x, Floats scale) {
  const Floats scaled = x * scale;
  return hn::IfThenElse(hn::IsFinite(scaled), hn::Round(scaled) / scale, x);
}
INFINI_FORM(RoundToMultiple, Floats x, Floats step) {
  return hn::Round(x / step) * step;
}
INFINI_FORM(DivTrunc, Floats a, Floats b) { return hn::Trunc(a / b); }
INFINI_FORM(DivFloor, Floats a, Floats b) {
  const Floats rest = math::Fmod(a, b);
  const Floats quotient =
      hn::Round((a - rest) / b) - Truth(WasRoundedUp(rest, b));
  const Floats plain = a / b;
  return hn::IfThenElse(IsZero(b), plain, hn::CopySign(quotient, plain));
}
#endif

// Logic

INFINI_FORM(Eq, Floats a, Floats b) { return Truth(a == b); }
INFINI_FORM(Ne, Floats a, Floats b) { return Untruth(a == b); }
INFINI_FORM(Lt, Floats a, Floats b) { return Truth(a < b); }
INFINI_FORM(Le, Floats a, Floats b) { return Truth(a <= b); }
INFINI_FORM(Gt, Floats a, Floats b) { return Truth(a > b); }
INFINI_FORM(Ge, Floats a, Floats b) { return Truth(a >= b); }
INFINI_FORM(Isnan, Floats x) { return Truth(hn::IsNaN(x)); }
INFINI_FORM(Isfinite, Floats x) { return Truth(hn::IsFinite(x)); }
INFINI_FORM(Isinf, Floats x) { return Truth(hn::IsInf(x)); }
INFINI_FORM(LogicalNot, Floats x) { return Truth(IsZero(x)); }
INFINI_FORM(LogicalAnd, Floats a, Floats b) {
  return Untruth(hn::Or(IsZero(a), IsZero(b)));
}
INFINI_FORM(LogicalOr, Floats a, Floats b) {
  return Untruth(hn::And(IsZero(a), IsZero(b)));
}
INFINI_FORM(LogicalXor, Floats a, Floats b) {
  return Truth(hn::Xor(IsZero(a), IsZero(b)));
}
INFINI_FORM(Where, Floats condition, Floats a, Floats b) {
  return hn::IfThenElse(IsZero(condition), b, a);
}
INFINI_FORM(Maximum, Floats a, Floats b) {
  return hn::IfThenElse(hn::Or(a > b, hn::IsNaN(a)), a, b);
}
INFINI_FORM(Minimum, Floats a, Floats b) {
  return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(a)), a, b);
}
INFINI_FORM(Fmax, Floats a, Floats b) {
  return hn::IfThenElse(hn::Or(a > b, hn::IsNaN(b)), a, b);
}
INFINI_FORM(Fmin, Floats a, Floats b) {
  return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(b)), a, b);
}
INFINI_FORM(Clamp, Floats x, Floats low, Floats high) {
  return Of(functor::Minimum(), high, Of(functor::Maximum(), low, x));
}

// Elementary functions

#define INFINI_FROM_MATH(Name) \
  INFINI_FORM(Name, Floats x) { return math::Name(x); }
INFINI_FROM_MATH(Exp);
INFINI_FROM_MATH(Exp2);
INFINI_FROM_MATH(Expm1);
INFINI_FROM_MATH(Log);
INFINI_FROM_MATH(Log2);
INFINI_FROM_MATH(Log10);
INFINI_FROM_MATH(Log1p);
INFINI_FROM_MATH(Sin);
INFINI_FROM_MATH(Cos);
INFINI_FROM_MATH(Tan);
INFINI_FROM_MATH(Sinh);
INFINI_FROM_MATH(Cosh);
INFINI_FROM_MATH(Tanh);
INFINI_FROM_MATH(Asin);
INFINI_FROM_MATH(Acos);
INFINI_FROM_MATH(Atan);
INFINI_FROM_MATH(Asinh);
INFINI_FROM_MATH(Acosh);
INFINI_FROM_MATH(Atanh);
INFINI_FROM_MATH(Erf);
INFINI_FROM_MATH(Erfc);
INFINI_FROM_MATH(Erfinv);
INFINI_FROM_MATH(Sinc);
INFINI_FROM_MATH(Sigmoid);
INFINI_FROM_MATH(LogSigmoid);
#undef INFINI_FROM_MATH
INFINI_FORM(Sqrt, Floats x) { return hn::Sqrt(x); }
INFINI_FORM(Rsqrt, Floats x) { return Splat(1) / hn::Sqrt(x); }
INFINI_FORM(SphericalBesselJ0, Floats x) { return math::SinOverX(x); }
INFINI_FORM(Pow, Floats base, Floats exponent) {
  return math::Pow(base, exponent);
}
INFINI_FORM(Hypot, Floats a, Floats b) { return math::Hypot(a, b); }
INFINI_FORM(Atan2, Floats y, Floats x) { return math::Atan2(y, x); }

// Activations

INFINI_FORM(Relu, Floats x) { return AtLeast(x, 0); }
INFINI_FORM(Hardsigmoid, Floats x) {
  return AtMost(AtLeast(x + Splat(3), 0), 6) / Splat(6);
}
INFINI_FORM(Hardswish, Floats x) { return x * Of(functor::Hardsigmoid(), x); }
INFINI_FORM(Silu, Floats x) { return Gated(x, x); }
INFINI_FORM(Swiglu, Floats x, Floats gate) { return Gated(gate, gate) * x; }
INFINI_FORM(Gelu, Floats x) { return x * NormalCdf(x); }
INFINI_FORM(GeluTanh, Floats x) {
  using F = functor::GeluTanh;
  return Gated(x, x * Polynomial(x * x, static_cast<float>(F::kLinear),
                                 static_cast<float>(F::kCubic)));
}

#undef INFINI_FORM

template <typename F>
concept HasVectorForm = requires(Floats x) {
  Of(F(), x);
}
|| requires(Floats x) { Of(F(), x, x); }
|| requires(Floats x) { Of(F(), x, x, x); };

// Ignores the operands that F does not take.
template <typename F>
HWY_INLINE Floats ApplyToVectors(Floats a, Floats b, Floats c) {
  if constexpr (functor::kArity<F, float> == 1) {
    return Of(F(), a);
  } else if constexpr (functor::kArity<F, float> == 2) {
    return Of(F(), a, b);
  } else {
    return Of(F(), a, b, c);
  }
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
