#include "eager/cpu/simd/attention.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "eager/core/allocation.h"
#include "eager/core/numbers.h"
#include "eager/cpu/simd/dispatch.h"
#include "eager/ops/checks/common.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eager/cpu/simd/attention.cc"
#include <hwy/foreach_target.h>

#include "eager/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {
namespace {

// Both matmuls (QK^T and PV) go through their right-hand matrix in strips of
// columns, with twelve accumulator vectors in registers.
constexpr std::size_t kStripVectors = kLanes == 16 ? 2 : 4;
constexpr std::size_t kStrip = kStripVectors * kLanes;
constexpr std::size_t kMaxRows = 12 / kStripVectors;

template <std::size_t kValue>
using Constant = std::integral_constant<std::size_t, kValue>;

// Calls `visit` with `count`, from 1 to kMax, as a Constant.
template <std::size_t kMax, typename Visitor>
HWY_INLINE void WithConstant(std::size_t count, const Visitor& visit) {
  if constexpr (kMax > 1) {
    if (count < kMax) return WithConstant<kMax - 1>(count, visit);
  }
  visit(Constant<kMax>());
}

// sums[r][v] = the sum over i of left[r][i] * right(i)[v]
template <std::size_t kRows, std::size_t kVectors, typename Right>
HWY_INLINE void Multiply(Floats (&sums)[kRows][kVectors],
                         const float* const* left, const Right& right,
                         std::size_t k_size) {
  INFINI_UNROLL for (auto& row : sums) {
    INFINI_UNROLL for (Floats& sum : row) sum = Splat(0);
  }
  _Pragma("GCC unroll 2") for (std::size_t i = 0; i < k_size; ++i) {
    Floats factors[kRows];
    INFINI_UNROLL for (std::size_t r = 0; r < kRows; ++r) {
      factors[r] = Splat(left[r][i]);
    }
    const auto* line = right(i);
    INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
      const Floats column = Load(line + v * kLanes);
      INFINI_UNROLL for (std::size_t r = 0; r < kRows; ++r) {
        sums[r][v] = hn::MulAdd(factors[r], column, sums[r][v]);
      }
    }
  }
}

// A strip that has been copied out as float32.
struct PackedStrip {
  const float* operator()(std::size_t i) const { return data + i * kStrip; }

  const float* data;
};

#if HWY_TARGET != HWY_SCALAR
// Elements `offset` to `offset + 3` of every fourth head, side by side.
template <typename D>
HWY_INLINE hn::Vec<D> LoadQuads(D tag, const void* const* heads,
                                std::size_t offset) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(tag, static_cast<const hn::TFromD<D>*>(*heads) + offset);
  } else {
    const hn::Half<D> half;
    return hn::Combine(tag, LoadQuads(half, heads + hn::MaxLanes(half), offset),
                       LoadQuads(half, heads, offset));
  }
}

template <typename T>
HWY_INLINE Floats LoadQuadsOf(const void* const* heads, std::size_t offset) {
  if constexpr (std::is_same_v<T, float>) {
    return LoadQuads(kFloats, heads, offset);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const auto bits = hn::PromoteTo(kInts, LoadQuads(kHalves, heads, offset));
    return hn::BitCast(kFloats, hn::ShiftLeft<16>(bits));
  } else {
    return hn::PromoteTo(
        kFloats, hn::BitCast(kFloat16s, LoadQuads(kHalves, heads, offset)));
  }
}

// Four channels of kLanes keys. Shuffles across 128 bits are slow, so the loads
// do that part.
template <typename T>
HWY_INLINE void TransposeQuad(float* to, const void* const* keys,
                              std::size_t channel) {
  const Floats a = LoadQuadsOf<T>(keys, channel);
  const Floats b = LoadQuadsOf<T>(keys + 1, channel);
  const Floats c = LoadQuadsOf<T>(keys + 2, channel);
  const Floats d = LoadQuadsOf<T>(keys + 3, channel);
  const Floats low_ac = hn::InterleaveLower(kFloats, a, c);
  const Floats low_bd = hn::InterleaveLower(kFloats, b, d);
  const Floats high_ac = hn::InterleaveUpper(kFloats, a, c);
  const Floats high_bd = hn::InterleaveUpper(kFloats, b, d);
  Store(hn::InterleaveLower(kFloats, low_ac, low_bd), to);
  Store(hn::InterleaveUpper(kFloats, low_ac, low_bd), to + kStrip);
  Store(hn::InterleaveLower(kFloats, high_ac, high_bd), to + 2 * kStrip);
  Store(hn::InterleaveUpper(kFloats, high_ac, high_bd), to + 3 * kStrip);
}
#endif

// to[channel][k] = keys[k][channel], for kLanes keys.
template <typename T>
HWY_INLINE void Transpose(float* to, const void* const* from,
                          std::size_t width) {
  const void* keys[kLanes];  // A copy, which the stores cannot change.
  std::copy_n(from, kLanes, keys);
  std::size_t channel = 0;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (INFINI_NATIVE_FLOAT16 || !std::is_same_v<T, Float16>) {
    for (; channel + 4 <= width; channel += 4)
      TransposeQuad<T>(to + channel * kStrip, keys, channel);
  }
#endif
  for (; channel < width; ++channel) {
    for (std::size_t k = 0; k < kLanes; ++k) {
      to[channel * kStrip + k] =
          ConvertNumber<float>(static_cast<const T*>(keys[k])[channel]);
    }
  }
}

template <std::size_t kRows, std::size_t kVectors>
HWY_NOINLINE void ScoreStrip(float* scores, const float* const* queries,
                             const float* strip, std::size_t width,
                             float scale) {
  Floats sums[kRows][kVectors];
  Multiply(sums, queries, PackedStrip{strip}, width);
  INFINI_UNROLL for (std::size_t r = 0; r < kRows; ++r) {
    INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
      Store(sums[r][v] * Splat(scale), scores + r * kKeyBlock + v * kLanes);
    }
  }
}

template <typename T>
void Score(float* scores, const float* const* queries, std::size_t rows,
           float scale, const Heads& keys) {
  const std::size_t width = keys.bytes / sizeof(T);
  alignas(kAlignment) float strip[kMaxHeadSize * kStrip];
  for (std::size_t first = 0; first < keys.count; first += kStrip) {
    const std::size_t count = std::min(kStrip, keys.count - first);
    for (std::size_t k = 0; k < count; k += kLanes) {
      Transpose<T>(strip + k, keys.at + first + k, width);
    }
    for (std::size_t row = 0; row < rows; row += kMaxRows) {
      WithConstant<kMaxRows>(rows - row, [&](auto some_rows) {
        WithConstant<kStripVectors>(count / kLanes, [&](auto vectors) {
          ScoreStrip<some_rows, vectors>(scores + row * kKeyBlock + first,
                                         queries + row, strip, width, scale);
        });
      });
    }
  }
}

void Cap(float* scores, std::size_t count, float limit) {
  for (std::size_t k = 0; k < count; k += kLanes) {
    Store(Splat(limit) * HyperbolicTangent(Load(scores + k) / Splat(limit)),
          scores + k);
  }
}

void AddBiases(float* scores, const float* biases, std::size_t count) {
  for (std::size_t k = 0; k < count; k += kLanes) {
    const Floats bias = Load(biases + k);
    Store(hn::IfThenElse(bias == Splat(kMasked), bias, Load(scores + k) + bias),
          scores + k);
  }
}

// A NaN may or may not reach the maximum, but it does reach the total.
void Weigh(float* scores, std::size_t rows, std::size_t count, Mass* masses) {
  // All maxima first, so that no row waits for its own.
  for (std::size_t row = 0; row < rows; ++row) {
    Floats max = Splat(kMasked);
    for (std::size_t k = 0; k < count; k += kLanes)
      max = hn::Max(max, Load(scores + row * kKeyBlock + k));
    masses[row].max = LargestLane(max);
  }
  for (std::size_t row = 0; row < rows; ++row, scores += kKeyBlock) {
    Mass& mass = masses[row];
    const Floats shift = Splat(mass.max == kMasked ? 0 : mass.max);
    Floats total = Splat(0);
    for (std::size_t k = 0; k < count; k += kLanes) {
      const Floats weight = ExpOfNonPositive(Load(scores + k) - shift);
      Store(weight, scores + k);
      total += weight;
    }
    mass.total = SumLanes(total);
  }
}

// A strip of values read in place.
template <typename T>
struct StoredStrip {
  const T* operator()(std::size_t i) const {
    return static_cast<const T*>(values[i]) + column;
  }

  const void* const* values;
  std::size_t column;
};

// Leaves out the values of weight 0, which changes only sums that were NaN.
template <typename Strip>
HWY_NOINLINE void BlendWeighted(float* to, const float* weights,
                                const Strip& strip, std::size_t count,
                                std::size_t vectors) {
  for (std::size_t v = 0; v < vectors; ++v) {
    Floats sum = Splat(0);
    for (std::size_t k = 0; k < count; ++k) {
      if (weights[k] != 0)
        sum = hn::MulAdd(Splat(weights[k]), Load(strip(k) + v * kLanes), sum);
    }
    Store(sum, to + v * kLanes);
  }
}

template <std::size_t kRows, std::size_t kVectors, typename Strip>
HWY_NOINLINE void BlendStrip(float* to, std::size_t stride,
                             const float* weights, const Strip strip,
                             std::size_t count) {
  const float* left[kRows];
  for (std::size_t r = 0; r < kRows; ++r) left[r] = weights + r * kKeyBlock;
  Floats sums[kRows][kVectors];
  Multiply(sums, left, strip, count);
  Floats everything = Splat(0);
  INFINI_UNROLL for (std::size_t r = 0; r < kRows; ++r) {
    Floats row = Splat(0);
    INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
      Store(sums[r][v], to + r * stride + v * kLanes);
      row += sums[r][v];
    }
    everything += row;
  }
  if (HWY_LIKELY(hn::AllFalse(kFloats, hn::IsNaN(everything)))) return;
  for (std::size_t r = 0; r < kRows; ++r) {
    BlendWeighted(to + r * stride, weights + r * kKeyBlock, strip, count,
                  kVectors);
  }
}

template <typename T>
void PackValues(float* strip, const StoredStrip<T>& stored, std::size_t count,
                std::size_t columns) {
  for (std::size_t k = 0; k < count; ++k, strip += kStrip) {
    const T* value = stored(k);
    std::size_t i = 0;
    for (; i + kLanes <= columns; i += kLanes)
      Store(Load(value + i), strip + i);
    if (i < columns) Store(LoadFirst(columns - i, value + i), strip + i);
  }
}

template <typename T>
void Blend(const Partials& to, const float* weights, std::size_t rows,
           const Heads& values) {
  const std::size_t width = values.bytes / sizeof(T);
  alignas(kAlignment) float strip[kKeyBlock * kStrip];
  for (std::size_t first = 0; first < width; first += kStrip) {
    const std::size_t columns = std::min(kStrip, width - first);
    const StoredStrip<T> stored{values.at, first};
    // A copy pays only if it is read several times, or has to be padded.
    const bool packs = rows > 2 * kMaxRows || columns < kStrip;
    if (packs) PackValues(strip, stored, values.count, columns);
    for (std::size_t row = 0; row < rows; row += kMaxRows) {
      float* sums = to.blends + row * to.stride + first;
      const float* left = weights + row * kKeyBlock;
      WithConstant<kMaxRows>(rows - row, [&](auto some_rows) {
        if (!packs) {
          return BlendStrip<some_rows, kStripVectors>(sums, to.stride, left,
                                                      stored, values.count);
        }
        WithConstant<kStripVectors>(
            DivideUp(columns, kLanes), [&](auto vectors) {
              BlendStrip<some_rows, vectors>(sums, to.stride, left,
                                             PackedStrip{strip}, values.count);
            });
      });
    }
  }
}

void Merge(const Partials& to, const Partials& later, std::size_t rows) {
  for (std::size_t row = 0; row < rows; ++row) {
    const Mass added = later.masses[row];
    if (added.total == 0) continue;
    Mass& mass = to.masses[row];
    const bool leads = added.max > mass.max;
    const float factor =
        std::exp(leads ? mass.max - added.max : added.max - mass.max);
    mass = leads ? Mass{added.max, mass.total * factor + added.total}
                 : Mass{mass.max, added.total * factor + mass.total};

    float* out = to.blends + row * to.stride;
    const float* major = later.blends + row * to.stride;
    const float* minor = out;
    if (!leads) std::swap(major, minor);
    // As in a block, what has no weight may hold anything.
    const auto counts = Splat(factor) != Splat(0);
    for (std::size_t i = 0; i < to.width; i += kLanes) {
      Store(hn::MulAdd(hn::IfThenElseZero(counts, Load(minor + i)),
                       Splat(factor), Load(major + i)),
            out + i);
    }
  }
}

void Normalize(const Partials& partials, std::size_t rows) {
  for (std::size_t row = 0; row < rows; ++row) {
    const float total = partials.masses[row].total;
    const Floats scale = Splat(total == 0 ? 0 : 1 / total);
    float* blend = partials.blends + row * partials.stride;
    // Adding 0 makes a zero positive: masked values can change its sign.
    for (std::size_t i = 0; i < partials.width; i += kLanes)
      Store(Load(blend + i) * scale + Splat(0), blend + i);
  }
}

template <typename T>
constexpr AttentionRoutines kRoutinesOf = {
    &Score<T>, &Cap, &AddBiases, &Weigh, &Blend<T>, &Merge, &Normalize};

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
