// A warp's work in a GEMV: a matmul with one or a few rows. The order of a sum
// depends only on K, so eager and generated kernels of any shape agree.
#ifndef EAGER_GPU_MATMUL_GEMV_H_
#define EAGER_GPU_MATMUL_GEMV_H_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "eager/gpu/reduce.h"
#include "eager/gpu/typed_packs.h"

namespace infini::ops::gpu {

// A Pack as it is loaded. Two 16-bit elements share a register until their use.
template <typename T>
struct alignas(16) RawPack {
  INFINI_DEVICE float operator[](unsigned i) const {
    if constexpr (kIsHalf<T>) {
      return Widen(T{static_cast<std::uint16_t>(words[i / 2] >> i % 2 * 16)});
    } else {
      return words[i];
    }
  }

  std::conditional_t<kIsHalf<T>, std::uint32_t, T> words[2 * sizeof(T)];
};

template <typename T>
INFINI_DEVICE bool IsVectorizable(const TypedRun<T>& run) {
  return run.stride == sizeof(T) &&
         reinterpret_cast<std::uintptr_t>(run.data) % alignof(RawPack<T>) == 0;
}

// The dot products of up to kRows rows with kColumns columns of weights. Lane l
// adds up packs l, l + kWarpWidth and so on.
template <unsigned kRows, unsigned kColumns, typename Input, typename Weight>
struct DotProducts {
  // A lane issues kLoads 16-byte loads of weights before it uses any, to cover
  // their latency. All runs are vectorizable.
  template <unsigned kLoads>
  INFINI_DEVICE void AddWholePacks(std::size_t packs) {
    constexpr unsigned kFit = kLoads * 16 / sizeof(RawPack<Weight>) / kColumns;
    constexpr unsigned kAhead = kFit > 0 ? kFit : 1;
    for (std::size_t base = 0; base < packs; base += kAhead * kWarpWidth) {
      const std::size_t first = base + ThreadIndex() % kWarpWidth;
      RawPack<Weight> ahead[kAhead][kColumns];
      INFINI_DEVICE_UNROLL for (unsigned j = 0; j < kAhead; ++j) {
        // Past the end it loads the last pack again, so that none is a branch.
        const std::size_t pack = first + j * kWarpWidth;
        INFINI_DEVICE_UNROLL for (unsigned c = 0; c < kColumns; ++c) {
          ahead[j][c] = PackOf(weights[c], pack < packs ? pack : packs - 1);
        }
      }
#ifdef INFINI_KEEP_LOADS_AHEAD
      INFINI_KEEP_LOADS_AHEAD();
#endif
      INFINI_DEVICE_UNROLL for (unsigned j = 0; j < kAhead; ++j) {
        const std::size_t pack = first + j * kWarpWidth;
        INFINI_DEVICE_UNROLL for (unsigned r = 0; r < kRows; ++r) {
          const RawPack<Input> values =
              PackOf(rows[r], pack < packs ? pack : packs - 1);
          INFINI_DEVICE_UNROLL for (unsigned c = 0; c < kColumns; ++c) {
            float sum = sums[r][c];
            INFINI_FOR_PACK(i) sum = std::fma(values[i], ahead[j][c][i], sum);
            sums[r][c] = pack < packs ? sum : sums[r][c];
          }
        }
      }
    }
  }

  // From `first_pack` on, an element at a time.
  INFINI_DEVICE void AddElements(std::size_t first_pack, std::size_t k_size) {
    const std::size_t skipped = (ThreadIndex() - first_pack) % kWarpWidth;
    for (std::size_t k = (first_pack + skipped) * kPackSize; k < k_size;) {
      INFINI_DEVICE_UNROLL for (unsigned i = 0; i < kRows * kColumns; ++i) {
        float& sum = sums[i / kColumns][i % kColumns];
        sum = std::fma(Convert<float>(rows[i / kColumns].At(k)),
                       Convert<float>(weights[i % kColumns].At(k)), sum);
      }
      if (++k % kPackSize == 0) k += (kWarpWidth - 1) * kPackSize;
    }
  }

  template <typename T>
  static INFINI_DEVICE RawPack<T> PackOf(const TypedRun<T>& run,
                                         std::size_t pack) {
    return reinterpret_cast<const RawPack<T>*>(run.data)[pack];
  }

  TypedRun<Input> rows[kRows];
  TypedRun<Weight> weights[kColumns];
  unsigned row_count;
  float sums[kRows][kColumns];
};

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
    bool is_vectorizable = true;
    INFINI_DEVICE_UNROLL for (unsigned r = 0; r < kRows; ++r) {
      dots.rows[r] = row_at(first_row_ + (r < row_count_ ? r : 0));
      is_vectorizable &= IsVectorizable(dots.rows[r]);
    }
    INFINI_DEVICE_UNROLL for (unsigned c = 0; c < kColumns; ++c) {
      const std::size_t column = first_column_ + c;
      dots.weights[c] = column_at(column < columns_ ? column : first_column_);
      is_vectorizable &= IsVectorizable(dots.weights[c]);
    }
    const std::size_t k_size = dots.weights[0].length;
    if (is_vectorizable)
      dots.template AddWholePacks<kLoads>(k_size / kPackSize);
    if (!is_vectorizable || k_size % kPackSize != 0)
      dots.AddElements(is_vectorizable ? k_size / kPackSize : 0, k_size);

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
  INFINI_DEVICE DotProducts<kRows, kColumns, Input, Weight> NewDotProducts(
      TypedRun<Input> /*row*/, TypedRun<Weight> /*column*/) const {
    return {{}, {}, row_count_, {}};
  }

  std::size_t columns_;
  std::size_t first_column_;
  std::size_t step_;
  unsigned first_row_;
  unsigned row_count_;
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_GEMV_H_
