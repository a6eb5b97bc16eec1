// A functor is what an elementwise operator does to one element: a struct whose
// static `Of` takes one, two or three numbers of one type, for the types that
// it supports. Every back end uses these definitions, and the CPU has
// faster forms for float32 in cpu/simd/functors-inl.h.
//
// A GPU computes all integers in 64 bits, so the low bits of a result may
// depend only on the operands' values, and not on their type.
#ifndef EAGER_OPS_FUNCTORS_FUNCTOR_H_
#define EAGER_OPS_FUNCTORS_FUNCTOR_H_

#include <cstdint>
#include <type_traits>

#include "eager/core/host_device.h"

namespace infini::ops::functor {

template <typename T>
concept Float = std::is_floating_point_v<T>;
template <typename T>
concept Integer = std::is_integral_v<T>;
template <typename T>
concept Number = Float<T> || Integer<T>;

// Signed overflow is undefined; the same bits, unsigned, wrap.
template <Number T>
INFINI_HOST_DEVICE auto Wrapping(T value) {
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  return static_cast<std::conditional_t<Float<T>, T, Bits>>(value);
}

template <Number T>
INFINI_HOST_DEVICE bool IsNegative(T value) {
  if constexpr (std::is_signed_v<T>) return value < 0;
  return false;
}

// How many operands F takes. 0 if it does not support T.
template <typename F, typename T>
inline constexpr int kArity = 1 * requires(T x) {
  F::Of(x);
}
+ 2 * requires(T x) {
  F::Of(x, x);
}
+ 3 * requires(T x) {
  F::Of(x, x, x);
};

// Ignores the operands that F does not take.
template <typename F, typename T>
INFINI_HOST_DEVICE T Apply(T a, T b, T c) {
  if constexpr (kArity<F, T> == 1) {
    return F::Of(a);
  } else if constexpr (kArity<F, T> == 2) {
    return F::Of(a, b);
  } else {
    return F::Of(a, b, c);
  }
}

}  // namespace infini::ops::functor

#endif  // EAGER_OPS_FUNCTORS_FUNCTOR_H_
