// A block's work in a norm. Rows load and store packs, as a Run does.
#ifndef EAGER_GPU_NORM_H_
#define EAGER_GPU_NORM_H_

#include <cmath>
#include <cstddef>

#include "eager/gpu/reduce.h"
#include "eager/gpu/typed_packs.h"

namespace infini::ops::gpu {

// The sum of x - center, or of its square, accumulated in T. Its order is that
// of a block from RowGeometry, whose warps a block of any size stands in for.
template <typename T, bool kSquares, typename Row>
INFINI_DEVICE T SumOver(const Row& row, float center) {
  const std::size_t packs = PacksIn(row.length);
  const unsigned warps =
      ((packs < 512 ? static_cast<unsigned>(packs) : 512) + kWarpWidth - 1) /
      kWarpWidth;
  const unsigned lane = ThreadIndex() % kWarpWidth;
  T* sums = Shared<WarpResults<T>>().of_warp;
  Barrier();  // The last sums have been read.
  for (unsigned warp = ThreadIndex() / kWarpWidth; warp < warps;
       warp += BlockSize() / kWarpWidth) {
    T sum = 0;
    for (std::size_t index = warp * kWarpWidth + lane; index < packs;
         index += warps * kWarpWidth) {
      const Pack<float> pack = row.Load(index * kPackSize, center);
      INFINI_FOR_PACK(i) {
        const T offset = static_cast<T>(pack[i]) - center;
        sum += kSquares ? offset * offset : offset;
      }
    }
    sum = ReduceLanes(sum, Plus());
    if (lane == 0) sums[warp] = sum;
  }
  Barrier();
  T total = sums[0];
  for (unsigned warp = 1; warp < warps; ++warp) total += sums[warp];
  return total;
}

// An absent weight or bias has no data. Sums are taken again in double where
// float32 has run out of range.
template <typename Row, typename Weight, typename Bias, typename Result>
INFINI_DEVICE void NormalizeRow(const Row& row, const Weight& weight,
                                const Bias& bias, double eps, bool centers,
                                const Result& result) {
  const auto width = static_cast<float>(row.length);
  float mean = centers ? SumOver<float, false>(row, 0) / width : 0;
  if (!std::isfinite(mean))
    mean = static_cast<float>(SumOver<double, false>(row, 0) / width);

  const float variance =
      SumOver<float, true>(row, mean) / width + static_cast<float>(eps);
  const bool in_range = std::isfinite(variance) && variance > 1e-30F;
  const double wide_scale =
      in_range ? 0
               : 1 / std::sqrt(SumOver<double, true>(row, mean) / width + eps);
  const float scale = 1 / std::sqrt(variance);

  ForEachPack(row.length, [&](std::size_t begin) {
    Pack<float> pack = row.Load(begin);
    if (in_range) {
      INFINI_FOR_PACK(i) pack[i] = (pack[i] - mean) * scale;
    } else {
      INFINI_FOR_PACK(i)
      pack[i] = static_cast<float>((static_cast<double>(pack[i]) - mean) *
                                   wide_scale);
    }
    if (weight.data != nullptr) {
      const Pack<float> factors = weight.Load(begin);
      INFINI_FOR_PACK(i) pack[i] *= factors[i];
    }
    if (bias.data != nullptr) {
      const Pack<float> terms = bias.Load(begin);
      INFINI_FOR_PACK(i) pack[i] += terms[i];
    }
    result.Store(begin, pack);
  });
}

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_NORM_H_
