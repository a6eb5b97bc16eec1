// Roots, powers and transcendental functions.
#ifndef EAGER_OPS_FUNCTORS_ELEMENTARY_H_
#define EAGER_OPS_FUNCTORS_ELEMENTARY_H_

#include <cmath>
#include <numbers>

#include "eager/ops/functors/arithmetic.h"

namespace infini::ops::functor {

// NOLINTBEGIN(bugprone-macro-parentheses): it defines `Name`.
#define INFINI_FROM_C(Name, c_name)       \
  struct Name {                           \
    template <Float T>                    \
    static INFINI_HOST_DEVICE T Of(T x) { \
      return std::c_name(x);              \
    }                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)
INFINI_FROM_C(Sqrt, sqrt);
INFINI_FROM_C(Exp, exp);
INFINI_FROM_C(Exp2, exp2);
INFINI_FROM_C(Expm1, expm1);
INFINI_FROM_C(Log, log);
INFINI_FROM_C(Log2, log2);
INFINI_FROM_C(Log10, log10);
INFINI_FROM_C(Log1p, log1p);
INFINI_FROM_C(Sin, sin);
INFINI_FROM_C(Cos, cos);
INFINI_FROM_C(Tan, tan);
INFINI_FROM_C(Sinh, sinh);
INFINI_FROM_C(Cosh, cosh);
INFINI_FROM_C(Tanh, tanh);
INFINI_FROM_C(Asin, asin);
INFINI_FROM_C(Acos, acos);
INFINI_FROM_C(Atan, atan);
INFINI_FROM_C(Asinh, asinh);
INFINI_FROM_C(Acosh, acosh);
INFINI_FROM_C(Atanh, atanh);
INFINI_FROM_C(Erf, erf);
INFINI_FROM_C(Erfc, erfc);
#undef INFINI_FROM_C

struct Rsqrt {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return 1 / std::sqrt(x);
  }
};

struct Hypot {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return std::hypot(a, b);
  }
};

struct Atan2 {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T y, T x) {
    return std::atan2(y, x);
  }
};

struct Pow {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T base, T exponent) {
    return std::pow(base, exponent);
  }
  template <Integer T>
  static INFINI_HOST_DEVICE T Of(T base, T exponent) {
    if (IsNegative(exponent)) {
      // Any other base gives a fraction, which truncates.
      if (base != 1 && !IsMinusOne(base)) return 0;
      exponent &= 1;
    }
    T power = 1;
    for (; exponent != 0; exponent >>= 1, base = Square::Of(base)) {
      if ((exponent & 1) != 0) power = Mul::Of(power, base);
    }
    return power;
  }
};

struct SphericalBesselJ0 {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    if (x == 0) return 1;
    return std::sin(x) / x;
  }
};

struct Sinc {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    constexpr auto kPi = static_cast<T>(std::numbers::pi);
    // Whole turns are taken off exactly, before pi's rounding can matter.
    const T whole = std::nearbyint(x);
    const T sine = std::sin(kPi * (x - whole));
    const T quotient = std::fabs(x) < static_cast<T>(1e-9) ? 1 : sine / kPi / x;
    return Frac::Of(whole / 2) == 0 ? quotient : -quotient;
  }
};

struct Erfinv {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T y) {
    const T size = std::fabs(y);
    if (size == 1) return y / (1 - size);
    // Winitzki's estimate has three digits, which each of Halley's steps
    // triples.
    constexpr auto kShape = static_cast<T>(0.147);
    constexpr auto kSlope = static_cast<T>(2 * std::numbers::inv_sqrtpi);
    const T logarithm = std::log((1 - size) * (1 + size));
    const T t = kSlope * kSlope / (2 * kShape) + logarithm / 2;
    T x = std::sqrt(std::sqrt(t * t - logarithm / kShape) - t);
    if (size < static_cast<T>(0.1)) x = size / kSlope;
    for (int step = 0; step < 3; ++step) {
      const T excess =
          2 * size < 1 ? std::erf(x) - size : (1 - size) - std::erfc(x);
      x -= excess / (kSlope * std::exp(-x * x) + x * excess);
    }
    return std::copysign(x, y);
  }
};

}  // namespace infini::ops::functor

#endif  // EAGER_OPS_FUNCTORS_ELEMENTARY_H_
