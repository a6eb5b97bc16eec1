// A matrix product, cut into tiles of its result that threads compute apart.
#ifndef EAGER_CPU_TILED_PRODUCT_H_
#define EAGER_CPU_TILED_PRODUCT_H_

#include <cstddef>
#include <optional>

#include "eager/cpu/packed_matrix.h"
#include "eager/cpu/runs.h"
#include "eager/product.h"

namespace infini::ops::cpu {

// The tiles of one matrix depend only on its rows and columns, so that a fused
// step can compute the same tile of several products.
class TiledProduct {
 public:
  // A tile's sums fit the L2 cache, and its rows repay gathering the weights.
  static constexpr std::size_t kTileRows = 144;
  // Floats in the buffer of one tile, whose rows are kTileColumns apart.
  static constexpr std::size_t kTileSize = kTileRows * kTileColumns;

  struct Tile {
    std::size_t matrix;  // Which of the batch.
    std::size_t row;
    std::size_t column;
    std::size_t rows;
    std::size_t columns;
  };

  // May append steps that lay `a` out. `out` is not empty.
  TiledProduct(const Product& product, Kernel& kernel);

  // How many are left once the batch axes that can have joined the rows.
  std::size_t matrices() const { return loops_.batch.size(); }
  std::size_t tiles() const { return matrices() * row_tiles_ * column_tiles_; }
  std::size_t tile_cost() const;
  Tile TileAt(std::size_t index) const;

  // Leaves the tile's values, with alpha and bias, in `sums`: kTileSize floats,
  // aligned to kAlignment. Does not touch `out`.
  void Compute(Frame frame, const Tile& tile, float* sums) const;
  // Writes such values to `out`.
  void Store(Frame frame, const Tile& tile, const float* sums) const;

  // Computes one tile into `out`.
  void operator()(Frame frame, std::size_t index) const;

 private:
  struct Work {
    const float* a;
    const std::byte* b;
    std::size_t rows;
    std::size_t columns;
    float* sums;
  };

  TiledProduct(const Product& product, const Operand& a);

  std::ptrdiff_t a_row_stride() const {
    return loops_.rows.strides[0] / static_cast<std::ptrdiff_t>(sizeof(float));
  }
  PanelProduct BlockOf(const Work& tile, std::size_t k,
                       std::size_t depth) const;
  bool CanReadInPlace(const Work& tile) const;
  void SumByDots(const Work& tile) const;
  void SumInPlace(const Work& tile) const;
  void SumGathered(const Work& tile) const;
  void Gather(const std::byte* b, std::size_t columns,
              const PanelProduct& block, float* to) const;

  Address a_;
  Matrix b_;
  Address out_;
  std::optional<Address> bias_;
  RunWriter writer_;
  RunReader bias_reader_;
  float alpha_;
  std::size_t depth_;
  std::size_t columns_;
  std::ptrdiff_t b_size_;
  bool b_packed_;  // With its panels across the columns, as a weight's are.
  bool uses_dots_ = false;
  const ProductRoutines* stored_;
  const ProductRoutines* widened_;
  decltype(RowRoutines::affine) affine_;
  ConvertRoutine widen_;
  std::size_t column_tiles_ = 0;
  std::size_t row_tiles_ = 0;
  ProductLoops loops_;
};

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_TILED_PRODUCT_H_
