#ifndef EAGER_CPU_SIMD_SCALAR_CONVERT_H_
#define EAGER_CPU_SIMD_SCALAR_CONVERT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "eager/core/numbers.h"

namespace infini::ops::cpu {

// The ConvertRoutine of any two types, an element at a time.
template <typename To, typename From>
void ConvertScalars(void* to, std::ptrdiff_t to_stride, const void* from,
                    std::ptrdiff_t from_stride, std::size_t count) {
  if constexpr (std::is_same_v<To, From>) {
    if (to_stride == sizeof(To) && from_stride == sizeof(To)) {
      std::memmove(to, from, count * sizeof(To));
      return;
    }
    if (to_stride == sizeof(To) && from_stride == 0 && count > 0) {
      using Stored = std::conditional_t<sizeof(To) == 1, std::byte, To>;
      std::fill_n(static_cast<Stored*>(to), count,
                  Stored{*static_cast<const Stored*>(from)});
      return;
    }
  }
  auto* target = static_cast<std::byte*>(to);
  const auto* source = static_cast<const std::byte*>(from);
  for (; count > 0; --count, target += to_stride, source += from_stride) {
    if constexpr (std::is_same_v<From, bool>) {
      // Any byte but 0 is true, though a C++ bool may only hold 0 or 1.
      *reinterpret_cast<To*>(target) =
          ConvertNumber<To>(*source != std::byte{0});
    } else {
      *reinterpret_cast<To*>(target) =
          ConvertNumber<To>(*reinterpret_cast<const From*>(source));
    }
  }
}

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_SIMD_SCALAR_CONVERT_H_
