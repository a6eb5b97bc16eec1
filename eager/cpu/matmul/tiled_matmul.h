// A GEMM, split into output tiles that threads compute independently.
#ifndef EAGER_CPU_MATMUL_TILED_MATMUL_H_
#define EAGER_CPU_MATMUL_TILED_MATMUL_H_

#include <cstddef>
#include <optional>
#include <variant>

#include "eager/cpu/matmul/float_product.h"
#include "eager/cpu/matmul/integer_product.h"
#include "eager/cpu/runs.h"
#include "eager/ops/matmul.h"

namespace infini::ops::cpu {

// The tiles of one matrix depend only on its rows and columns, so that a fused
// step can compute the same tile of several matmuls.
class TiledMatmul {
 public:
  // Floats in the buffer of one tile, whose rows are kTileColumns apart.
  static constexpr std::size_t kTileSize = kTileRows * kTileColumns;

  struct Tile {
    std::size_t matrix;  // Which of the batch.
    std::size_t row;
    std::size_t column;
    std::size_t rows;
    std::size_t columns;
  };

  // May append steps that repack the operands. `out` is not empty.
  TiledMatmul(const MatmulProblem& matmul, Int8Activations& shared,
              Kernel& kernel);

  // The batch size that is left after folding batch axes into the rows.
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
  using Product = std::variant<FloatProduct, IntegerProduct>;

  TiledMatmul(const MatmulProblem& matmul, const Operand& a, Kernel& kernel);

  std::byte* OutRow(Frame frame, const Tile& tile) const;
  // As Compute, into rows that are `stride` floats apart. Writes whole panels.
  void ComputeInto(Frame frame, const Tile& tile, float* sums,
                   std::ptrdiff_t stride) const;

  MatmulLoops loops_;
  std::size_t k_size_;
  std::size_t columns_;
  std::size_t wide_tiles_;  // In a row of tiles. The others are half as wide.
  std::size_t column_tiles_;
  std::size_t row_tiles_;

  Address a_;
  Product product_;

  float alpha_;
  std::optional<Address> bias_;
  RunReader bias_reader_;
  Address out_;
  RunWriter writer_;
};

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_MATMUL_TILED_MATMUL_H_
