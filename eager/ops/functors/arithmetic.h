// Sums, products, signs and rounding. Integers wrap around.
#ifndef EAGER_OPS_FUNCTORS_ARITHMETIC_H_
#define EAGER_OPS_FUNCTORS_ARITHMETIC_H_

#include <cmath>
#include <numbers>
#include <type_traits>

#include "eager/ops/functors/functor.h"

namespace infini::ops::functor {

struct Add {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return Wrapping(a) + Wrapping(b);
  }
};

struct AddScaled {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b, T alpha) {
    return Wrapping(a) + Wrapping(alpha) * Wrapping(b);
  }
};

struct Sub {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return Wrapping(a) - Wrapping(b);
  }
};

struct SubScaled {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b, T alpha) {
    return Wrapping(a) - Wrapping(alpha) * Wrapping(b);
  }
};

struct Mul {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return Wrapping(a) * Wrapping(b);
  }
};

struct Square {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return Mul::Of(x, x);
  }
};

struct Cube {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return Mul::Of(Square::Of(x), x);
  }
};

struct Neg {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return -Wrapping(x);
  }
};

struct Abs {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    if constexpr (Float<T>) return std::fabs(x);
    return IsNegative(x) ? Neg::Of(x) : x;
  }
};

struct Sign {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return (x > 0) - IsNegative(x);
  }
};

struct Copysign {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return std::copysign(a, b);
  }
};

struct Deg2rad {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return x * static_cast<T>(std::numbers::pi / 180);
  }
};

struct Rad2deg {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return x * static_cast<T>(180 / std::numbers::pi);
  }
};

struct Ceil {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    if constexpr (Float<T>) return std::ceil(x);
    return x;
  }
};

struct Floor {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    if constexpr (Float<T>) return std::floor(x);
    return x;
  }
};

struct Trunc {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    if constexpr (Float<T>) return std::trunc(x);
    return x;
  }
};

struct Round {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    if constexpr (Float<T>) return std::nearbyint(x);
    return x;
  }
};

struct Frac {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return x - std::trunc(x);
  }
};

// To a multiple of 1 / scale. What overflows has no such digits.
struct RoundToFraction {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x, T scale) {
    const T scaled = x * scale;
    return std::isfinite(scaled) ? std::nearbyint(scaled) / scale : x;
  }
};

struct RoundToMultiple {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x, T step) {
    return std::nearbyint(x / step) * step;
  }
};

// Quotients and remainders. Kernels check first that no integer divisor is 0.

// The smallest integer divided by -1 would trap.
template <Integer T>
INFINI_HOST_DEVICE bool IsMinusOne(T x) {
  return std::is_signed_v<T> && x == static_cast<T>(-1);
}

struct Div {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a / b;
  }
};

struct Reciprocal {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return 1 / x;
  }
};

struct DivTrunc {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    if constexpr (Float<T>) {
      return std::trunc(a / b);
    } else {
      return IsMinusOne(b) ? Neg::Of(a) : a / b;
    }
  }
};

// With the sign of `a`.
struct Fmod {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    if constexpr (Float<T>) {
      return std::fmod(a, b);
    } else {
      return IsMinusOne(b) ? 0 : a % b;
    }
  }
};

// Whether a quotient that leaves `rest` was rounded up by truncation.
template <Number T>
INFINI_HOST_DEVICE bool WasRoundedUp(T rest, T divisor) {
  return rest != 0 && (rest > 0) != (divisor > 0);
}

// With the sign of `b`.
struct Remainder {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    const T rest = Fmod::Of(a, b);
    return WasRoundedUp(rest, b) ? rest + b : rest;
  }
};

// The floor of the exact quotient: 1 // 0.1 is 9, though 1 / 0.1 is 10.
struct DivFloor {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    const T rest = Fmod::Of(a, b);
    if constexpr (Float<T>) {
      if (b == 0) return a / b;
      const T quotient = std::nearbyint((a - rest) / b) - WasRoundedUp(rest, b);
      return quotient == 0 ? std::copysign(T{0}, a / b) : quotient;
    } else {
      return DivTrunc::Of(a, b) - WasRoundedUp(rest, b);
    }
  }
};

}  // namespace infini::ops::functor

#endif  // EAGER_OPS_FUNCTORS_ARITHMETIC_H_
