// The activation functions of neural networks.
#ifndef EAGER_OPS_FUNCTORS_ACTIVATIONS_H_
#define EAGER_OPS_FUNCTORS_ACTIVATIONS_H_

#include <cmath>
#include <numbers>

#include "eager/ops/functors/comparison.h"

namespace infini::ops::functor {

struct Relu {
  template <Number T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return Maximum::Of(T{0}, x);
  }
};

struct Sigmoid {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return 1 / (1 + std::exp(-x));
  }
};

struct LogSigmoid {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return Minimum::Of(T{0}, x) - std::log1p(std::exp(-std::fabs(x)));
  }
};

struct Hardsigmoid {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return Clamp::Of(x + 3, T{0}, T{6}) / 6;
  }
};

struct Hardswish {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return x * Hardsigmoid::Of(x);
  }
};

struct Silu {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    return x / (1 + std::exp(-x));
  }
};

struct Swiglu {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x, T gate) {
    return Silu::Of(gate) * x;
  }
};

struct Gelu {
  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    constexpr auto kRootHalf = static_cast<T>(std::numbers::sqrt2 / 2);
    return x * (std::erfc(-x * kRootHalf) / 2);
  }
};

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
struct GeluTanh {
  static constexpr double kLinear =
      2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double kCubic = kLinear * 0.044715;

  template <Float T>
  static INFINI_HOST_DEVICE T Of(T x) {
    const T slope = static_cast<T>(kLinear) + static_cast<T>(kCubic) * x * x;
    return x / (1 + std::exp(-x * slope));
  }
};

}  // namespace infini::ops::functor

#endif  // EAGER_OPS_FUNCTORS_ACTIVATIONS_H_
