// Conversion of one number to another type, as `cast` defines it.
#ifndef EAGER_CORE_CONVERSION_H_
#define EAGER_CORE_CONVERSION_H_

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "eager/core/host_device.h"
#include "infini/rt/float16.h"

namespace infini::ops {

template <typename T>
inline constexpr bool kIsHalf =
    std::is_same_v<T, rt::Float16> || std::is_same_v<T, rt::BFloat16>;

// Rounds to the neighbour with an odd last bit, so that a second rounding to
// 16 bits gives what a single one would.
INFINI_HOST_DEVICE inline float RoundToOdd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const bool went_outwards = std::abs(nearest) > std::abs(value);
  return std::bit_cast<float>(
      (std::bit_cast<std::uint32_t>(nearest) - went_outwards) | 1U);
}

// The same, for an integer with more bits than a double holds.
template <typename Integer>
constexpr double ToDoubleOdd(Integer value) {
  constexpr Integer kLost = 0x7ff;
  const bool fits = value >> 53 == 0 || value >> 53 == static_cast<Integer>(-1);
  return static_cast<double>(
      fits || (value & kLost) == 0 ? value : (value & ~kLost) | (kLost + 1));
}

template <typename To, typename From>
constexpr To ConvertNumber(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsHalf<From>) {
    return ConvertNumber<To>(value.ToFloat());
  } else if constexpr (kIsHalf<To> && std::is_same_v<From, float>) {
    return To::FromFloat(value);
  } else if constexpr (kIsHalf<To> && std::is_integral_v<From> &&
                       sizeof(From) == 8) {
    return To::FromFloat(RoundToOdd(ToDoubleOdd(value)));
  } else if constexpr (kIsHalf<To>) {
    return To::FromFloat(RoundToOdd(static_cast<double>(value)));
  } else if constexpr (std::is_floating_point_v<From> &&
                       std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return std::isnan(value) ? 0 : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace infini::ops

#endif  // EAGER_CORE_CONVERSION_H_
