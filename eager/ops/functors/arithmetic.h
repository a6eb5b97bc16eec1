// Sums, products, signs and rounding. Integers wrap around.
#ifndef EAGER_OPS_FUNCTORS_ARITHMETIC_H_
#define EAGER_OPS_FUNCTORS_ARITHMETIC_H_

#include <cmath>
#include <numbers>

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

}  // namespace infini::ops::functor

#endif  // EAGER_OPS_FUNCTORS_ARITHMETIC_H_
