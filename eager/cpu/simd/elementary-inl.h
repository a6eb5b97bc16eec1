// The elementary functions of float32 vectors, all in the namespace `math`.
// Special values give what C's functions give, and a lane's result depends on
// no other lane. docs/accuracy.md has the errors.
// Highway includes this once per instruction set, so the guard toggles.
#if defined(EAGER_CPU_SIMD_ELEMENTARY_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EAGER_CPU_SIMD_ELEMENTARY_INL_H_
#undef EAGER_CPU_SIMD_ELEMENTARY_INL_H_
#else
#define EAGER_CPU_SIMD_ELEMENTARY_INL_H_
#endif

#include <cmath>

#include "eager/cpu/simd/error_function-inl.h"
#include "eager/cpu/simd/exponential-inl.h"
#include "eager/cpu/simd/trigonometric-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE::math {

namespace wide {

HWY_INLINE Doubles Hypot(Doubles x, Doubles y) {
  return hn::Sqrt(hn::MulAdd(x, x, y * y));
}

// For 0 <= x < 2^28 y, where the quotient cannot round up to a whole number,
// and the product is exact.
HWY_INLINE Doubles Fmod(Doubles x, Doubles y) {
  return hn::NegMulAdd(hn::Floor(x / y), y, x);
}

}  // namespace wide

HWY_INLINE Floats Hypot(Floats x, Floats y) {
  // Infinity wins even over NaN.
  return hn::IfThenElse(hn::Or(hn::IsInf(x), hn::IsInf(y)), Splat(kInfinity),
                        InDoubles<wide::Hypot>(x, y));
}

HWY_INLINE Floats Fmod(Floats x, Floats y) {
  const Floats size = hn::Abs(x);
  const Floats period = hn::Abs(y);
  const FloatMask ordinary =
      hn::And(size < period * Splat(0x1p28F), period < Splat(kInfinity));
  return Patched<fmodf>(hn::CopySign(InDoubles<wide::Fmod>(size, period), x),
                        hn::Not(ordinary), x, y);
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
