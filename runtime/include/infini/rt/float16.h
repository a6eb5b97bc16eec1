// The two 16-bit float formats. Both round to nearest, ties to even, and keep
// NaN a NaN.
#ifndef INFINI_RT_FLOAT16_H_
#define INFINI_RT_FLOAT16_H_

#include <cstdint>
#include <cstring>

namespace infini::rt {
namespace detail {

// std::bit_cast, for C++17 clients.
template <typename To, typename From>
To BitCast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof(to));
  return to;
}

// Drops the low `count` bits, rounding to nearest even.
constexpr std::uint32_t RoundOff(std::uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

inline constexpr std::uint32_t kFloatInfinity = 0x7f800000;
inline constexpr std::uint32_t kFloatMagnitude = 0x7fffffff;

}  // namespace detail

struct Float16 {
  std::uint16_t bits;

  static Float16 FromFloat(float value) {
    const auto all = detail::BitCast<std::uint32_t>(value);
    const std::uint32_t sign = (all >> 16) & 0x8000;
    return {static_cast<std::uint16_t>(
        sign | NarrowMagnitude(all & detail::kFloatMagnitude))};
  }

  float ToFloat() const {
    const std::uint32_t sign = (bits & 0x8000U) << 16;
    return detail::BitCast<float>(sign | WidenMagnitude(bits & 0x7fffU));
  }

 private:
  static constexpr std::uint32_t kInfinity = 0x7c00;
  static constexpr std::uint32_t kBiasGap = (127 - 15) << 23;

  static std::uint32_t NarrowMagnitude(std::uint32_t wide) {
    constexpr std::uint32_t kRoundsToInfinity = 0x477ff000;  // 65520
    constexpr std::uint32_t kSmallestNormal = 0x38800000;    // 2^-14
    if (wide > detail::kFloatInfinity) return kInfinity | 0x200;
    if (wide >= kRoundsToInfinity) return kInfinity;
    if (wide >= kSmallestNormal) return detail::RoundOff(wide - kBiasGap, 13);
    // Floats near 0.5 are 2^-24 apart, as subnormals are: the sum rounds.
    return detail::BitCast<std::uint32_t>(detail::BitCast<float>(wide) + 0.5F) -
           detail::BitCast<std::uint32_t>(0.5F);
  }

  static std::uint32_t WidenMagnitude(std::uint32_t narrow) {
    if (narrow >= kInfinity) return detail::kFloatInfinity | narrow << 13;
    if (narrow >= 0x400) return (narrow << 13) + kBiasGap;
    return detail::BitCast<std::uint32_t>(static_cast<float>(narrow) *
                                          0x1p-24F);
  }
};

struct BFloat16 {
  std::uint16_t bits;

  static BFloat16 FromFloat(float value) {
    const auto all = detail::BitCast<std::uint32_t>(value);
    const bool is_nan =
        (all & detail::kFloatMagnitude) > detail::kFloatInfinity;
    return {static_cast<std::uint16_t>(is_nan ? all >> 16 | 0x40
                                              : detail::RoundOff(all, 16))};
  }

  float ToFloat() const {
    return detail::BitCast<float>(static_cast<std::uint32_t>(bits) << 16);
  }
};

}  // namespace infini::rt

#endif  // INFINI_RT_FLOAT16_H_
