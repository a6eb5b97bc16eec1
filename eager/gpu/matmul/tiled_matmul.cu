// The portable GEMM, without tensor cores.
#include <cmath>
#include <cstddef>

#include "eager/gpu/matmul/tiled_matmul.h"

namespace infini::ops::gpu {
namespace {

// Any dtypes and strides. Slabs of a and b pass through shared memory, and each
// thread keeps a square of accumulators.
struct TiledKernel {
  static constexpr unsigned kTile = 64;
  static constexpr unsigned kSlabK = 16;
  static constexpr unsigned kSquare = 4;
  static constexpr unsigned kSide = kTile / kSquare;

  // The extra element avoids shared-memory bank conflicts.
  using Slab = float[kSlabK][kTile + 1];
  struct Slabs {
    Slab a;
    Slab b;
  };

  Geometry geometry() const {
    return {operands.batch.size() * DivideUp(operands.rows, kTile) *
                DivideUp(operands.columns, kTile),
            kSide * kSide};
  }

  // Blocks take tiles of the result: across the columns first.
  struct Tile {
    std::size_t batch;
    std::size_t row;
    std::size_t column;
  };

  INFINI_DEVICE Tile BlocksTile() const {
    // There are fewer than 2^31 tiles, so the divisions can be narrow.
    const auto across =
        static_cast<unsigned>(DivideUp(operands.columns, kTile));
    const auto down = static_cast<unsigned>(DivideUp(operands.rows, kTile));
    return {BlockIndex() / across / down,
            std::size_t{BlockIndex() / across % down} * kTile,
            std::size_t{BlockIndex() % across} * kTile};
  }

  // `matrix` has K along its columns, and `extent` rows.
  INFINI_DEVICE void LoadSlab(Slab& slab, const MatmulOperands::Matrix& matrix,
                              std::size_t first, std::size_t extent,
                              std::size_t k) const {
    // Neighbouring threads read along whichever axis is denser.
    const bool along_k =
        std::abs(matrix.column_stride) <= std::abs(matrix.row_stride);
    for (unsigned item = ThreadIndex(); item < kTile * kSlabK;
         item += kSide * kSide) {
      const unsigned step = along_k ? item % kSlabK : item / kTile;
      const unsigned line = along_k ? item / kSlabK : item % kTile;
      const bool inside = first + line < extent && k + step < operands.k_size;
      slab[step][line] =
          inside ? LoadElement(matrix.At(first + line, k + step), matrix.dtype)
                 : 0;
    }
  }

  INFINI_DEVICE void operator()(Frame frame) const {
    const auto tile = BlocksTile();
    const auto a = operands.MatrixOf(frame, tile.batch, MatmulOperands::kA);
    const auto b = operands.MatrixOf(frame, tile.batch, MatmulOperands::kB);
    const MatmulOperands::Matrix b_transposed{b.data, b.column_stride,
                                              b.row_stride, b.dtype};
    const unsigned down = ThreadIndex() / kSide;
    const unsigned across = ThreadIndex() % kSide;
    Slabs& slabs = Shared<Slabs>();

    float sums[kSquare][kSquare] = {};
    for (std::size_t k = 0; k < operands.k_size; k += kSlabK) {
      LoadSlab(slabs.a, a, tile.row, operands.rows, k);
      LoadSlab(slabs.b, b_transposed, tile.column, operands.columns, k);
      Barrier();
      INFINI_DEVICE_UNROLL for (unsigned step = 0; step < kSlabK; ++step) {
        INFINI_DEVICE_UNROLL for (unsigned i = 0; i < kSquare * kSquare; ++i) {
          float& sum = sums[i / kSquare][i % kSquare];
          sum = std::fma(slabs.a[step][down + i / kSquare * kSide],
                         slabs.b[step][across + i % kSquare * kSide], sum);
        }
      }
      Barrier();
    }
    const auto out = operands.MatrixOf(frame, tile.batch, MatmulOperands::kOut);
    INFINI_DEVICE_UNROLL for (unsigned i = 0; i < kSquare * kSquare; ++i) {
      operands.Finish(frame, out, tile.row + down + i / kSquare * kSide,
                      tile.column + across + i % kSquare * kSide,
                      sums[i / kSquare][i % kSquare]);
    }
  }

  MatmulOperands operands;
};

}  // namespace

void TiledMatmul::operator()(Frame frame) const {
  const TiledKernel body{operands};
  slots.Enqueue(body, body.geometry(), frame);
}

TiledMatmul::TiledMatmul(const MatmulProblem& matmul, const MatmulLoops& loops)
    : operands(matmul, loops, slots) {
  TiledKernel{operands}.geometry();  // Throws for too many blocks.
}

}  // namespace infini::ops::gpu
