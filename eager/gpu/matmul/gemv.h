// A warp's work in a GEMV: a matmul with one or a few rows. The order of a sum
// depends only on K, so eager and generated kernels of any shape agree.
#ifndef EAGER_GPU_MATMUL_GEMV_H_
#define EAGER_GPU_MATMUL_GEMV_H_

#include <cstddef>
#include <type_traits>

#include "eager/gpu/matmul/dot_products.h"
#include "eager/gpu/reduce.h"
#include "eager/gpu/typed_packs.h"

namespace infini::ops::gpu {

// A warp's tiles of the result, each up to kRows by kColumns. The blocks of one
// matmul are a multiple of its tiles of rows, and those that share weights are
// neighbours, so that they meet in the cache.
template <unsigned kRows, unsigned kColumns, unsigned kLoads>
class GemvWarp {
 public:
  INFINI_DEVICE GemvWarp(unsigned block, unsigned blocks, unsigned rows,
                         std::size_t columns)
      : columns_(columns) {
    const unsigned down = kRows == 1 ? 1 : (rows + kRows - 1) / kRows;
    const std::size_t warps = BlockSize() / kWarpWidth;
    first_row_ = block % down * kRows;
    row_count_ =
        kRows > 1 && rows - first_row_ < kRows ? rows - first_row_ : kRows;
    first_column_ =
        (block / down * warps + ThreadIndex() / kWarpWidth) * kColumns;
    step_ = blocks / down * warps * kColumns;
  }

  INFINI_DEVICE bool has_tile() const { return first_column_ < columns_; }
  INFINI_DEVICE void Advance() { first_column_ += step_; }

  // The element of the tile that this lane finishes.
  INFINI_DEVICE bool has_element() const {
    return lane() / kColumns < row_count_ && column() < columns_;
  }
  INFINI_DEVICE unsigned row() const { return first_row_ + lane() / kColumns; }
  INFINI_DEVICE std::size_t column() const {
    return first_column_ + lane() % kColumns;
  }

  // That element's sum. The functions give TypedRuns of length K.
  template <typename RowAt, typename ColumnAt>
  INFINI_DEVICE float Multiply(const RowAt& row_at,
                               const ColumnAt& column_at) const {
    auto dots = NewDotProducts(row_at(first_row_), column_at(first_column_));
    INFINI_DEVICE_UNROLL for (unsigned r = 0; r < kRows; ++r) {
      dots.rows[r] = row_at(first_row_ + (r < row_count_ ? r : 0));
    }
    INFINI_DEVICE_UNROLL for (unsigned c = 0; c < kColumns; ++c) {
      const std::size_t column = first_column_ + c;
      dots.weights[c] = column_at(column < columns_ ? column : first_column_);
    }
    dots.template Compute<kLoads>();

    float own = 0;
    INFINI_DEVICE_UNROLL for (unsigned i = 0; i < kRows * kColumns; ++i) {
      if (i / kColumns >= row_count_) break;
      const float sum =
          ReduceLanes(dots.sums[i / kColumns][i % kColumns], Plus());
      if (lane() == i) own = sum;
    }
    return own;
  }

 private:
  static INFINI_DEVICE unsigned lane() { return ThreadIndex() % kWarpWidth; }

  template <typename Input, typename Weight>
  static INFINI_DEVICE auto NewDotProducts(TypedRun<Input> /*row*/,
                                           TypedRun<Weight> /*column*/) {
    return std::conditional_t<kIsCodeGroup<Weight>,
                              GroupDotProducts<kRows, kColumns, Input, Weight>,
                              DotProducts<kRows, kColumns, Input, Weight>>{};
  }

  std::size_t columns_;
  std::size_t first_column_;
  std::size_t step_;
  unsigned first_row_;
  unsigned row_count_;
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_GEMV_H_
