// Quotients and remainders. Kernels check first that no integer divisor is 0.
#ifndef EAGER_OPS_FUNCTORS_DIVISION_H_
#define EAGER_OPS_FUNCTORS_DIVISION_H_

#include <cmath>
#include <type_traits>

#include "eager/ops/functors/arithmetic.h"

namespace infini::ops::functor {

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

#endif  // EAGER_OPS_FUNCTORS_DIVISION_H_
