// The ordering of numbers, for kernels of every back end. -0.0 equals 0.0.
#ifndef EAGER_CORE_ORDER_H_
#define EAGER_CORE_ORDER_H_

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "eager/core/host_device.h"

namespace infini::ops {

// Whether `value` displaces the largest or the smallest so far, which came
// earlier. The first NaN is both.
template <typename T>
INFINI_HOST_DEVICE bool Beats(T value, T best, bool largest = true) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return !std::isnan(best);
  }
  return largest ? value > best : value < best;
}

// An integer that sorts as `value` does, with NaN above all numbers.
template <typename T>
INFINI_HOST_DEVICE std::uint64_t SortKey(T value) {
  constexpr std::uint64_t kSign = std::uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return ~std::uint64_t{0};
    // Adding zero makes -0.0 positive.
    const auto bits = std::bit_cast<std::int64_t>(double{value} + 0.0);
    return static_cast<std::uint64_t>(bits ^ (bits >> 63 | kSign));
  } else {
    return static_cast<std::uint64_t>(value) ^
           (std::is_signed_v<T> ? kSign : 0);
  }
}

}  // namespace infini::ops

#endif  // EAGER_CORE_ORDER_H_
