// Logical and bitwise functors. A boolean is 1 or 0, in the operands' type.
#ifndef EAGER_OPS_FUNCTORS_LOGIC_H_
#define EAGER_OPS_FUNCTORS_LOGIC_H_

#include <cstdint>

#include "eager/ops/functors/functor.h"

namespace infini::ops::functor {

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
