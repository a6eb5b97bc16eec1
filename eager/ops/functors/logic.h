// Comparing, choosing, and bits. Truth is 1 or 0, in the operands' type.
#ifndef EAGER_OPS_FUNCTORS_LOGIC_H_
#define EAGER_OPS_FUNCTORS_LOGIC_H_

#include <cmath>
#include <cstdint>

#include "eager/ops/functors/functor.h"

namespace infini::ops::functor {

struct Eq {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a == b;
  }
};

struct Ne {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a != b;
  }
};

struct Lt {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a < b;
  }
};

struct Le {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a <= b;
  }
};

struct Gt {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a > b;
  }
};

struct Ge {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a >= b;
  }
};

struct Isnan {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return x != x;  // NOLINT(misc-redundant-expression)
  }
};

struct Isfinite {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    if constexpr (Float<T>) return std::isfinite(x);
    return 1;
  }
};

struct Isinf {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return !Isfinite::Of(x) && !Isnan::Of(x);
  }
};

struct LogicalNot {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return x == 0;
  }
};

struct LogicalAnd {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return (a != 0) & (b != 0);
  }
};

struct LogicalOr {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return (a != 0) | (b != 0);
  }
};

struct LogicalXor {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return (a != 0) != (b != 0);
  }
};

struct Where {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T condition, T a, T b) {
    return condition != 0 ? a : b;
  }
};

struct Maximum {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a > b || Isnan::Of(a) ? a : b;
  }
};

struct Minimum {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a < b || Isnan::Of(a) ? a : b;
  }
};

struct Fmax {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a > b || Isnan::Of(b) ? a : b;
  }
};

struct Fmin {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a < b || Isnan::Of(b) ? a : b;
  }
};

struct Clamp {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x, T low, T high) {
    return Minimum::Of(high, Maximum::Of(low, x));
  }
};

struct BitwiseAnd {
  template <Integer T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a & b;
  }
};

struct BitwiseOr {
  template <Integer T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a | b;
  }
};

struct BitwiseXor {
  template <Integer T>
  static INFINI_HOST_DEVICE T Of(T a, T b) {
    return a ^ b;
  }
};

template <Integer T>
INFINI_HOST_DEVICE bool ShiftsAllOut(T count) {
  return Wrapping(count) >= 8 * sizeof(T);
}

struct BitwiseLeftShift {
  template <Integer T>
  static INFINI_HOST_DEVICE T Of(T a, T count) {
    return ShiftsAllOut(count) ? 0 : Wrapping(a) << count;
  }
};

struct BitwiseRightShift {
  template <Integer T>
  static INFINI_HOST_DEVICE T Of(T a, T count) {
    return ShiftsAllOut(count) ? a >> (8 * sizeof(T) - 1) >> 1 : a >> count;
  }
};

}  // namespace infini::ops::functor

#endif  // EAGER_OPS_FUNCTORS_LOGIC_H_
