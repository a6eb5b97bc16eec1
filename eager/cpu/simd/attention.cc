// The inner loops of attention.
#include <cstddef>

#include "eager/cpu/simd/attention.h"
#include "eager/cpu/simd/dispatch.h"
#include "eager/cpu/simd/routines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eager/cpu/simd/attention.cc"
#include <hwy/foreach_target.h>

#include "eager/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {
namespace {

// Blends columns from `i` on, kVectors at a time. Returns where it stopped.
template <typename W, std::size_t kVectors>
HWY_INLINE std::size_t BlendColumns(float* out, float keep,
                                    const float* weights,
                                    const void* const* rows, std::size_t count,
                                    std::size_t i, std::size_t width) {
  for (; i + kVectors * kLanes <= width; i += kVectors * kLanes) {
    Floats sums[kVectors];
    INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v) sums[v] =
        Load(out + i + v * kLanes) * Splat(keep);
    for (std::size_t r = 0; r < count; ++r) {
      const W* row = static_cast<const W*>(rows[r]) + i;
      INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
        sums[v] =
            hn::MulAdd(Splat(weights[r]), Load(row + v * kLanes), sums[v]);
      }
    }
    INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v)
        Store(sums[v], out + i + v * kLanes);
  }
  return i;
}

template <typename W>
void BlendRows(float* out, float keep, const float* weights,
               const void* const* rows, std::size_t count, std::size_t width) {
  std::size_t i = BlendColumns<W, 8>(out, keep, weights, rows, count, 0, width);
  i = BlendColumns<W, 4>(out, keep, weights, rows, count, i, width);
  i = BlendColumns<W, 1>(out, keep, weights, rows, count, i, width);
  for (; i < width; ++i) {
    float sum = out[i] * keep;
    for (std::size_t r = 0; r < count; ++r) {
      sum +=
          weights[r] * ConvertNumber<float>(static_cast<const W*>(rows[r])[i]);
    }
    out[i] = sum;
  }
}

template <typename W>
constexpr AttentionRoutines kRoutinesOf = {&BlendRows<W>};

const AttentionRoutines& Find(DataType dtype) {
  if (dtype == DataType::kFloat16) return kRoutinesOf<Float16>;
  if (dtype == DataType::kBFloat16) return kRoutinesOf<BFloat16>;
  return kRoutinesOf<float>;
}

}  // namespace
}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::cpu {

const AttentionRoutines& FindAttentionRoutines(DataType dtype) {
  return INFINI_SIMD_DISPATCH(Find)(dtype);
}

}  // namespace infini::ops::cpu
#endif
