// A warp's work in a GEMV: a matmul with one or a few rows.
#ifndef EAGER_GPU_MATMUL_GEMV_H_
#define EAGER_GPU_MATMUL_GEMV_H_

#include <cmath>
#include <cstddef>

#include "eager/gpu/reduce.h"
#include "eager/gpu/typed_packs.h"

namespace infini::ops::gpu {

// Small blocks, so that even a narrow matrix reaches every multiprocessor.
inline constexpr unsigned kGemvWarps = 4;

// Reads one column of weights once, for up to kRows of the `rows` that
// `row_at` gives as Runs or TypedRuns. Lane r gets the sum for row r.
template <unsigned kRows, typename Stored, typename RowAt>
INFINI_DEVICE float MultiplyRows(const RowAt& row_at, std::size_t rows,
                                 const TypedRun<Stored>& weights) {
  float sums[kRows] = {};
  const auto accumulate = [&](std::size_t k, const auto& factors) {
    INFINI_DEVICE_UNROLL for (unsigned r = 0; r < kRows; ++r) {
      if (r >= rows) break;
      const Pack<float> values = row_at(r).Load(k);
      INFINI_FOR_PACK(i)
      sums[r] = std::fma(values[i], Convert<float>(factors[i]), sums[r]);
    }
  };
  const unsigned lane = ThreadIndex() % kWarpWidth;
  const std::size_t step = kWarpWidth * kPackSize;
  std::size_t k = lane * kPackSize;
  // Several loads are issued before any is used, to cover the latency.
  constexpr unsigned kAhead = 4;
  for (; weights.IsWholePack(k + (kAhead - 1) * step); k += kAhead * step) {
    Pack<Stored> ahead[kAhead];
    INFINI_DEVICE_UNROLL for (unsigned j = 0; j < kAhead; ++j) ahead[j] =
        weights.template At<Pack<Stored>>(k + j * step);
    INFINI_DEVICE_UNROLL for (unsigned j = 0; j < kAhead; ++j)
        accumulate(k + j * step, ahead[j]);
  }
  for (; k < weights.length; k += step) accumulate(k, weights.Load(k));

  float own = 0;
  INFINI_DEVICE_UNROLL for (unsigned r = 0; r < kRows; ++r) {
    const float sum = ReduceLanes(sums[r], Plus());
    if (lane == r) own = sum;
  }
  return own;
}

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_GEMV_H_
