// The error function of float32 vectors, its complement and its inverse.
// Highway includes this once per instruction set, so the guard toggles.
#if defined(EAGER_CPU_SIMD_ERROR_FUNCTION_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EAGER_CPU_SIMD_ERROR_FUNCTION_INL_H_
#undef EAGER_CPU_SIMD_ERROR_FUNCTION_INL_H_
#else
#define EAGER_CPU_SIMD_ERROR_FUNCTION_INL_H_
#endif

#include "eager/cpu/simd/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE::math {

namespace wide {

// For |x| <= 4: 2.6e-9.
HWY_INLINE Doubles Erf(Doubles x) {
  const Doubles z = x * x;
  return x *
         Polynomial(z, 1.1283791699754, 0.19287880165406, 0.055749580109064,
                    0.0042264952576221, 0.0004112793276483,
                    6.7914134031529e-06) /
         Polynomial(z, 1, 0.50426782125131, 0.11749540401427, 0.016295155702478,
                    0.0014212099671191, 7.2564260727235e-05,
                    2.6048823578701e-07);
}

// For 0 <= x <= 10.1: 6e-9.
HWY_INLINE Doubles Erfc(Doubles x) {
  const Doubles scaled =
      Polynomial(x, 1, 1.2364547404848, 0.72945259992112, 0.22815085606534,
                 0.03255452489537) /
      Polynomial(x, 1, 2.3648342988246, 2.3978747010112, 1.3213333128415,
                 0.40441379872913, 0.057700678151752);
  return scaled * Exp(hn::Neg(x) * x);
}

// For |x| < 1, where float32 leaves w below 16: 1.8e-9.
HWY_INLINE Doubles Erfinv(Doubles x) {
  const Doubles w = ScaledLog(hn::NegMulAdd(x, x, Splat(1)), -1);
  return x *
         Polynomial(w, 0.88622692387345, 0.3129380838565, 0.062659259537961,
                    0.0084659639765626, 0.00074695845113077,
                    3.5585574914321e-05, 8.7057158981071e-08) /
         Polynomial(w, 1, 0.091313373200312, 0.033765834958424,
                    0.0021573652704174, 0.00022351794686488,
                    2.8610560455948e-06);
}

}  // namespace wide

HWY_INLINE Floats Erf(Floats x) {
  // Past 4, the result rounds to 1.
  return InDoubles<wide::Erf>(AtMost(AtLeast(x, -4), 4));
}

HWY_INLINE Floats Erfc(Floats x) {
  // Past 10.1, the tail rounds to 0.
  const Floats tail = InDoubles<wide::Erfc>(AtMost(hn::Abs(x), 10.1F));
  return hn::IfThenElse(x < Splat(0), Splat(2) - tail, tail);
}

HWY_INLINE Floats Erfinv(Floats x) {
  return BetweenPoles(InDoubles<wide::Erfinv>(x), x);
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
