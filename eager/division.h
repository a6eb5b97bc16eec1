// The rounded divisions, for kernels of every family. An integer divisor is not
// 0.
#ifndef EAGER_DIVISION_H_
#define EAGER_DIVISION_H_

#include <cmath>
#include <type_traits>

#include "eager/host_device.h"

namespace infini::ops {

template <typename T>
INFINI_HOST_DEVICE T DivideTruncating(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::trunc(a / b);
  } else {
    // The smallest integer divided by -1 would trap.
    const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
    return static_cast<T>(
        negates ? static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(a))
                : a / b);
  }
}

// The floor of the exact quotient: 1 // 0.1 is 9, though 1 / 0.1 is 10.
template <typename T>
INFINI_HOST_DEVICE T DivideFlooring(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (b == 0) return a / b;
    const T rest = std::fmod(a, b);
    const bool below = rest != 0 && (rest < 0) != (b < 0);
    const T quotient = std::nearbyint((a - rest) / b) - below;
    return quotient == 0 ? std::copysign(T{0}, a / b) : quotient;
  } else {
    const T quotient = DivideTruncating(a, b);
    const bool inexact = b != static_cast<T>(-1) && a % b != 0;
    return quotient - (inexact && (a > 0) != (b > 0) && std::is_signed_v<T>);
  }
}

}  // namespace infini::ops

#endif  // EAGER_DIVISION_H_
