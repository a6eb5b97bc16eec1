#include "eager/cpu/simd/convolution.h"

#include <cstddef>

#include "eager/cpu/simd/dispatch.h"
#include "eager/cpu/simd/routines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eager/cpu/simd/convolution.cc"
#include <hwy/foreach_target.h>

#include "eager/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {
namespace {

constexpr int kVectors = kPanelWidth / kLanes;
constexpr int kWidth = kLanes;

template <int kStride, typename T>
HWY_INLINE Floats LoadEvery(const T* from) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kStride == 2)
    return hn::ConcatEven(kFloats, Load(from + kLanes), Load(from));
#endif
  return Load(from);
}

// All bits set in the lanes of vector `v` that lie below `limit` in the panel.
HWY_INLINE Floats LanesBelow(int limit, int v) {
  return hn::BitCast(
      kFloats, hn::VecFromMask(
                   kInts, hn::Iota(kInts, v * kWidth) < hn::Set(kInts, limit)));
}

// Sets each row to `pixels_of(row, v)` in the lanes that take pixels.
template <typename Pixels>
HWY_INLINE void Blend(const PixelCopy& copy, const Pixels& pixels_of) {
  Floats kept[kVectors];
  Floats taken[kVectors];
  INFINI_UNROLL for (int v = 0; v < kVectors; ++v) {
    kept[v] = LanesBelow(copy.kept, v);
    taken[v] = hn::AndNot(LanesBelow(copy.begin, v), LanesBelow(copy.end, v));
  }
  const std::ptrdiff_t to_stride = copy.to_stride;
  const auto rows = static_cast<std::ptrdiff_t>(copy.rows);
  const bool keeps = copy.kept > 0;
  float* to = copy.to;
  for (std::ptrdiff_t row = 0; row < rows; ++row, to += to_stride) {
    INFINI_UNROLL for (int v = 0; v < kVectors; ++v) {
      Floats lanes = hn::And(taken[v], pixels_of(row, v));
      if (keeps) lanes = hn::OrAnd(lanes, kept[v], Load(to + v * kWidth));
      Store(lanes, to + v * kWidth);
    }
  }
}

template <int kStride, typename T>
HWY_INLINE void CopyVectors(const PixelCopy& copy) {
  const T* from = static_cast<const T*>(copy.from) - copy.begin * kStride;
  Blend(copy, [from, stride = copy.channel_stride](std::ptrdiff_t row, int v) {
    return LoadEvery<kStride>(from + row * stride + v * kWidth * kStride);
  });
}

template <typename T>
void CopyPixels(const PixelCopy& copy) {
  if (copy.has_margins && copy.lane_stride == 1) return CopyVectors<1, T>(copy);
  if (copy.has_margins && copy.lane_stride == 2) return CopyVectors<2, T>(copy);
  Blend(copy, [](std::ptrdiff_t, int) { return Splat(0); });
  const auto rows = static_cast<std::ptrdiff_t>(copy.rows);
  for (int lane = copy.begin; lane < copy.end; ++lane) {
    const T* from = static_cast<const T*>(copy.from) +
                    (lane - copy.begin) * copy.lane_stride;
    for (std::ptrdiff_t row = 0; row < rows; ++row) {
      copy.to[row * copy.to_stride + lane] =
          ConvertNumber<float>(from[row * copy.channel_stride]);
    }
  }
}

PixelCopyRoutine Find(DataType dtype) {
  if (dtype == DataType::kFloat16) return &CopyPixels<Float16>;
  if (dtype == DataType::kBFloat16) return &CopyPixels<BFloat16>;
  return &CopyPixels<float>;
}

}  // namespace
}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::cpu {

PixelCopyRoutine FindPixelCopyRoutine(DataType dtype) {
  return INFINI_SIMD_DISPATCH(Find)(dtype);
}

}  // namespace infini::ops::cpu
#endif
