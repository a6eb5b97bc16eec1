#include "eager/cpu/simd/sampling.h"

#include <cstddef>
#include <limits>

#include "eager/cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eager/cpu/simd/sampling.cc"
#include <hwy/foreach_target.h>

#include "eager/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats WeightsOf(Floats logits, float max, float scale) {
  // Far below, the exponential would pass through slow subnormals on its way to
  // 0.
  const Floats exponent = (logits - Splat(max)) * Splat(scale);
  return hn::IfThenZeroElse(exponent < Splat(-60),
                            ExpOfNonPositive(AtLeast(exponent, -60)));
}

float WeighLogits(float* weights, const float* logits, std::size_t count,
                  float max, float scale) {
  Floats sum = Splat(0);
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Floats next = WeightsOf(Load(logits + i), max, scale);
    Store(next, weights + i);
    sum += next;
  }
  if (const std::size_t rest = count - i; rest > 0) {
    constexpr float kNever = -std::numeric_limits<float>::infinity();
    const Floats last =
        WeightsOf(LoadFirst(rest, logits + i, kNever), max, scale);
    StoreFirst(rest, last, weights + i);
    sum += last;
  }
  return SumLanes(sum);
}

}  // namespace
}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::cpu {

WeighRoutine FindWeighRoutine() { return INFINI_SIMD_DISPATCH(WeighLogits); }

}  // namespace infini::ops::cpu
#endif
