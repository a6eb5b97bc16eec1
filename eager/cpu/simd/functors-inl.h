// What each elementwise operator does to one element. A functor has a form for
// float32 vectors, and one for the scalar types that it supports. Without the
// first, float32 takes the second. Integer overflow wraps (-fwrapv).
// Highway includes this once per instruction set, so the guard toggles.
#if defined(EAGER_CPU_SIMD_FUNCTORS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EAGER_CPU_SIMD_FUNCTORS_INL_H_
#undef EAGER_CPU_SIMD_FUNCTORS_INL_H_
#else
#define EAGER_CPU_SIMD_FUNCTORS_INL_H_
#endif

#include <cmath>
#include <concepts>
#include <numbers>
#include <type_traits>

#include "eager/cpu/simd/math-inl.h"
#include "eager/division.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE::functor {

template <typename T>
concept Number = std::is_arithmetic_v<T>;

struct Add {
  template <typename T>
  static T Of(T a, T b) {
    return a + b;
  }
};

struct AddScaled {
  static Floats Of(Floats a, Floats b, Floats alpha) {
    return hn::MulAdd(alpha, b, a);
  }
  template <Number T>
  static T Of(T a, T b, T alpha) {
    return a + alpha * b;
  }
};

struct Sub {
  template <typename T>
  static T Of(T a, T b) {
    return a - b;
  }
};

struct SubScaled {
  static Floats Of(Floats a, Floats b, Floats alpha) {
    return hn::NegMulAdd(alpha, b, a);
  }
  template <Number T>
  static T Of(T a, T b, T alpha) {
    return a - alpha * b;
  }
};

struct Mul {
  template <typename T>
  static T Of(T a, T b) {
    return a * b;
  }
};

struct Div {
  template <typename T>
  requires(!std::integral<T>) static T Of(T a, T b) { return a / b; }
};

struct DivTrunc {
  template <Number T>
  static T Of(T a, T b) {
    return DivideTruncating(a, b);
  }
};

struct DivFloor {
  template <Number T>
  static T Of(T a, T b) {
    return DivideFlooring(a, b);
  }
};

struct Relu {
  static Floats Of(Floats x) { return AtLeast(x, 0); }
  template <Number T>
  static T Of(T x) {
    return std::max(x, T{0});
  }
};

struct Silu {
  static Floats Of(Floats x) { return Gated(x, x); }
  template <std::floating_point T>
  static T Of(T x) {
    return x / (1 + std::exp(-x));
  }
};

struct SiluMul {
  template <typename T>
  requires(!std::integral<T>) static T Of(T gate, T x) {
    return Silu::Of(gate) * x;
  }
};

struct Tanh {
  static Floats Of(Floats x) { return HyperbolicTangent(x); }
  template <std::floating_point T>
  static T Of(T x) {
    return std::tanh(x);
  }
};

struct Gelu {
  static Floats Of(Floats x) { return x * NormalCdf(x); }
  template <std::floating_point T>
  static T Of(T x) {
    return x * (std::erfc(-x / std::numbers::sqrt2) / 2);
  }
};

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
struct GeluTanh {
  static constexpr double kLinear =
      2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double kCubic = kLinear * 0.044715;

  static Floats Of(Floats x) {
    return Gated(x, x * Polynomial(x * x, static_cast<float>(kLinear),
                                   static_cast<float>(kCubic)));
  }
  template <std::floating_point T>
  static T Of(T x) {
    return x / (1 + std::exp(-x * (kLinear + kCubic * x * x)));
  }
};

}  // namespace infini::ops::cpu::HWY_NAMESPACE::functor

namespace infini::ops::cpu::HWY_NAMESPACE {

template <typename F, typename T>
concept Unary = requires(T x) {
  F::Of(x);
};
template <typename F, typename T>
concept Binary = requires(T x) {
  F::Of(x, x);
};
template <typename F, typename T>
concept Supports = Unary<F, T> || Binary<F, T> || requires(T x) {
  F::Of(x, x, x);
};

template <typename F, typename T>
HWY_INLINE T Apply(T a, T b, T parameter) {
  if constexpr (Unary<F, T>) {
    return F::Of(a);
  } else if constexpr (Binary<F, T>) {
    return F::Of(a, b);
  } else {
    return F::Of(a, b, parameter);
  }
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
