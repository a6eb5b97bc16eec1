#ifndef EAGER_CPU_MATMUL_TILE_H_
#define EAGER_CPU_MATMUL_TILE_H_

#include <cstddef>

#include "eager/cpu/simd/routines.h"

namespace infini::ops::cpu {

// A tile's accumulators fit the L2 cache, and its rows amortise packing B.
inline constexpr std::size_t kTileRows = 144;
inline constexpr std::ptrdiff_t kFloatSize = sizeof(float);

// Up to kTileColumns of a tile of a matmul's result, for a product to compute:
// sums = a @ b * scale + bias. It writes whole panels.
struct TileWork {
  const std::byte* a;           // The tile's first row.
  std::ptrdiff_t a_row_stride;  // In bytes.
  std::ptrdiff_t b_offset;      // In bytes, of the batch's matrix.
  std::size_t row;
  std::size_t rows;
  std::size_t column;  // The first, which starts a panel.
  std::size_t columns;
  float* sums;
  std::ptrdiff_t sums_row_stride;  // In floats.
  float scale;
  const float* bias;  // May be null.
  Finish finish;      // Only for floats in panels.
  // For patches, as in PanelMatmul.
  const std::ptrdiff_t* a_rows;
  const std::ptrdiff_t* a_columns;
};

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_MATMUL_TILE_H_
