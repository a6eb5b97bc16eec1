// Comparison and selection. A boolean result is 1 or 0, in the operands' type.
#ifndef EAGER_OPS_FUNCTORS_COMPARISON_H_
#define EAGER_OPS_FUNCTORS_COMPARISON_H_

#include <cmath>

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

}  // namespace infini::ops::functor

#endif  // EAGER_OPS_FUNCTORS_COMPARISON_H_
