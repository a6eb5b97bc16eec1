// What each elementwise operator does to one element of a compute type.
// Integers are computed in 64 bits, and wrap as they are stored.
#ifndef EAGER_GPU_FUNCTORS_H_
#define EAGER_GPU_FUNCTORS_H_

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "eager/division.h"
#include "vendor_threads.h"

namespace infini::ops::gpu::functor {

// Signed overflow is undefined; the same bits, unsigned, wrap.
template <typename T>
INFINI_DEVICE auto Wrapping(T value) {
  return static_cast<
      std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>>(value);
}

struct Add {
  template <typename T>
  static INFINI_DEVICE T Of(T a, T b, T) {
    return Wrapping(a) + Wrapping(b);
  }
};

struct AddScaled {
  template <typename T>
  static INFINI_DEVICE T Of(T a, T b, T alpha) {
    return Wrapping(a) + Wrapping(alpha) * Wrapping(b);
  }
};

struct Sub {
  template <typename T>
  static INFINI_DEVICE T Of(T a, T b, T) {
    return Wrapping(a) - Wrapping(b);
  }
};

struct SubScaled {
  template <typename T>
  static INFINI_DEVICE T Of(T a, T b, T alpha) {
    return Wrapping(a) - Wrapping(alpha) * Wrapping(b);
  }
};

struct Mul {
  template <typename T>
  static INFINI_DEVICE T Of(T a, T b, T) {
    return Wrapping(a) * Wrapping(b);
  }
};

struct Div {
  template <std::floating_point T>
  static INFINI_DEVICE T Of(T a, T b, T) {
    return a / b;
  }
};

struct DivTrunc {
  template <typename T>
  static INFINI_DEVICE T Of(T a, T b, T) {
    return DivideTruncating(a, b);
  }
};

struct DivFloor {
  template <typename T>
  static INFINI_DEVICE T Of(T a, T b, T) {
    return DivideFlooring(a, b);
  }
};

struct Relu {
  template <typename T>
  static INFINI_DEVICE T Of(T x, T, T) {
    return std::max(x, T{0});
  }
};

struct Silu {
  template <std::floating_point T>
  static INFINI_DEVICE T Of(T x, T, T) {
    return x / (1 + std::exp(-x));
  }
};

struct SiluMul {
  template <std::floating_point T>
  static INFINI_DEVICE T Of(T gate, T x, T) {
    return Silu::Of(gate, x, x) * x;
  }
};

struct Tanh {
  template <std::floating_point T>
  static INFINI_DEVICE T Of(T x, T, T) {
    return std::tanh(x);
  }
};

struct Gelu {
  template <std::floating_point T>
  static INFINI_DEVICE T Of(T x, T, T) {
    constexpr auto kRootHalf = static_cast<T>(std::numbers::sqrt2 / 2);
    return x * (std::erfc(-x * kRootHalf) / 2);
  }
};

struct GeluTanh {
  template <std::floating_point T>
  static INFINI_DEVICE T Of(T x, T, T) {
    constexpr auto kLinear =
        static_cast<T>(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
    constexpr auto kCubic = static_cast<T>(kLinear * 0.044715);
    return x / (1 + std::exp(-x * (kLinear + kCubic * x * x)));
  }
};

}  // namespace infini::ops::gpu::functor

#endif  // EAGER_GPU_FUNCTORS_H_
