// Compensated float32 arithmetic: near 1 ULP, at twice the speed of
// doubles-inl.h. A result is a sum of large exact terms and small rounded ones.
// Highway includes this once per instruction set, so the guard toggles.
#if defined(EAGER_CPU_SIMD_COMPENSATED_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EAGER_CPU_SIMD_COMPENSATED_INL_H_
#undef EAGER_CPU_SIMD_COMPENSATED_INL_H_
#else
#define EAGER_CPU_SIMD_COMPENSATED_INL_H_
#endif

#include <bit>
#include <cstdint>

#include "eager/cpu/simd/doubles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE::math {

// A constant as `high + low`.
struct TwoParts {
  // With `spare_bits` zeros at its end, `high` has exact small multiples.
  constexpr explicit TwoParts(double value, int spare_bits = 0)
      : high(std::bit_cast<float>(
            std::bit_cast<std::uint32_t>(static_cast<float>(value)) &
            (~0U << spare_bits))),
        low(static_cast<float>(value - high)) {}

  float high;
  float low;
};

// a * b + c, where the product is not rounded even without FMA instructions.
HWY_INLINE Floats Fused(Floats a, Floats b, Floats c) {
#if HWY_NATIVE_FMA
  return hn::MulAdd(a, b, c);
#else
  return InDoubles<wide::MulAdd>(a, b, c);
#endif
}

// `Polynomial`, with those.
template <typename... Higher>
HWY_INLINE Floats FusedPolynomial(Floats x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat(constant);
  } else {
    return Fused(FusedPolynomial(x, higher...), x, Splat(constant));
  }
}

// base + a * b + rest, rounded once. `base` is 0, or outweighs the product.
HWY_INLINE Floats SumOfParts(Floats base, Floats a, Floats b, Floats rest) {
  const Floats rounded = base + a * b;
  return rounded + (Fused(a, b, base - rounded) + rest);
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
