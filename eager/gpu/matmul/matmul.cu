// linear, matmul and gemm. A GEMV (one or a few rows) is bound by reading the
// weights, and has its own kernel. Others go to the vendor's BLAS, or to a
// tiled kernel where that cannot take their dtypes or layout.
#include "eager/gpu/matmul/matmul.h"

#include <cstddef>
#include <optional>

#include "eager/core/accessor.h"
#include "eager/gpu/matmul/blas.h"
#include "eager/gpu/matmul/gemv.h"
#include "eager/gpu/movement.h"
#include "eager/gpu/packs.h"
#include "infini/ops/views.h"

namespace infini::ops::gpu {
namespace {

constexpr std::size_t kMaxGemvRows = 8;

using MatmulSlots = OwnSlots<4>;

// What both kernels know of a matmul.
struct Operands {
  struct Matrix {
    const std::byte* data;
    std::ptrdiff_t row_stride;
    std::ptrdiff_t column_stride;
    DataType dtype;

    INFINI_DEVICE std::byte* At(std::size_t row, std::size_t column) const {
      return const_cast<std::byte*>(data) +
             static_cast<std::ptrdiff_t>(row) * row_stride +
             static_cast<std::ptrdiff_t>(column) * column_stride;
    }
  };

  enum Which { kA, kB, kOut };

  Operands(const MatmulProblem& matmul, const MatmulLoops& loops,
           MatmulSlots& slots)
      : addresses{slots.Take(matmul.a).address(),
                  slots.Take(matmul.b).address(),
                  slots.Take(matmul.out).address()},
        matrices{{nullptr, loops.rows.strides[kA], ByteStride(*matmul.a, -1),
                  matmul.a->dtype()},
                 {nullptr, ByteStride(*matmul.b, -2), ByteStride(*matmul.b, -1),
                  matmul.b->dtype()},
                 {nullptr, loops.rows.strides[kOut],
                  ByteStride(*matmul.out, -1), matmul.out->dtype()}},
        bias(slots.Take(matmul.bias)),
        alpha(matmul.alpha),
        rows(loops.rows.extent),
        columns(matmul.out->size(-1)),
        k_size(matmul.a->size(-1)),
        batch(loops.batch) {}

  // Blocks take tiles of the result: across the columns first.
  struct Tile {
    std::size_t batch;
    std::size_t row;
    std::size_t column;
  };

  std::size_t TileCount(std::size_t tile_rows, std::size_t tile_columns) const {
    return batch.size() * DivideUp(rows, tile_rows) *
           DivideUp(columns, tile_columns);
  }

  INFINI_DEVICE Tile BlocksTile(std::size_t tile_rows,
                                std::size_t tile_columns) const {
    // There are fewer than 2^31 tiles, so the divisions can be narrow.
    const auto across = static_cast<unsigned>(DivideUp(columns, tile_columns));
    const auto down = static_cast<unsigned>(DivideUp(rows, tile_rows));
    return {BlockIndex() / across / down,
            BlockIndex() / across % down * tile_rows,
            BlockIndex() % across * tile_columns};
  }

  INFINI_DEVICE Matrix MatrixOf(Frame frame, const Tile& tile,
                                Which which) const {
    Matrix matrix = matrices[which];
    matrix.data = frame[addresses[which]] + batch.OffsetsOf(tile.batch)[which];
    return matrix;
  }

  INFINI_DEVICE void Finish(Frame frame, const Matrix& out, std::size_t row,
                            std::size_t column, float sum) const {
    if (row >= rows || column >= columns) return;
    const float term =
        bias ? LoadElement(bias.At(frame, column), bias.dtype()) : 0;
    StoreElement(out.At(row, column), out.dtype, alpha * sum + term);
  }

  Address addresses[3];
  Matrix matrices[3];
  Accessor bias;
  float alpha;
  std::size_t rows;
  std::size_t columns;
  std::size_t k_size;
  LoopNest<3> batch;
};

// A warp for each column of b and kRows of a.
template <unsigned kRows>
struct GemvKernel {
  Geometry geometry() const {
    return {operands.TileCount(kRows, kGemvWarps), kGemvWarps * kWarpWidth};
  }

  INFINI_DEVICE void operator()(Frame frame) const {
    const auto tile = operands.BlocksTile(kRows, kGemvWarps);
    const unsigned lane = ThreadIndex() % kWarpWidth;
    const std::size_t column = tile.column + ThreadIndex() / kWarpWidth;
    if (column >= operands.columns) return;
    const auto a = operands.MatrixOf(frame, tile, Operands::kA);
    const auto b = operands.MatrixOf(frame, tile, Operands::kB);
    const Run weights{b.At(0, column), b.row_stride, operands.k_size, b.dtype};
    const auto row_at = [&](unsigned r) {
      return Run{a.At(tile.row + r, 0), a.column_stride, operands.k_size,
                 a.dtype};
    };

    float sum = 0;
    VisitStoredType<float>(b.dtype, [&](auto zero) {
      sum = MultiplyRows<kRows>(row_at, operands.rows - tile.row,
                                weights.As(zero));
    });
    if (lane >= kRows) return;
    operands.Finish(frame, operands.MatrixOf(frame, tile, Operands::kOut),
                    tile.row + lane, column, sum);
  }

  Operands operands;
};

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
    return {operands.TileCount(kTile, kTile), kSide * kSide};
  }

  // `matrix` has K along its columns, and `extent` rows.
  INFINI_DEVICE void LoadSlab(Slab& slab, const Operands::Matrix& matrix,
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
    const auto tile = operands.BlocksTile(kTile, kTile);
    const auto a = operands.MatrixOf(frame, tile, Operands::kA);
    const auto b = operands.MatrixOf(frame, tile, Operands::kB);
    const Operands::Matrix b_transposed{b.data, b.column_stride, b.row_stride,
                                        b.dtype};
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
    const auto out = operands.MatrixOf(frame, tile, Operands::kOut);
    INFINI_DEVICE_UNROLL for (unsigned i = 0; i < kSquare * kSquare; ++i) {
      operands.Finish(frame, out, tile.row + down + i / kSquare * kSide,
                      tile.column + across + i % kSquare * kSide,
                      sums[i / kSquare][i % kSquare]);
    }
  }

  Operands operands;
};

template <typename Body>
void AddMatmul(const Body& body, const MatmulSlots& slots, Kernel& kernel) {
  AddLaunch(kernel, body.geometry(), body, slots);
}

// The library wants one dtype. For float32 rows on 16-bit weights, widening
// those in the workspace costs one more pass over them.
void WidenWeights(MatmulProblem& matmul, std::optional<Tensor> (&copies)[2],
                  Kernel& kernel) {
  constexpr std::size_t kMaxElements = std::size_t{64} << 20;
  if (matmul.a->dtype() != DataType::kFloat32 ||
      matmul.b->numel() > kMaxElements)
    return;
  if (matmul.b->dtype() != DataType::kFloat32) {
    // A weight is [N, K], so it is copied in that order.
    const Tensor stored = Transpose(*matmul.b, -1, -2);
    matmul.b = Operand(copies[0].emplace(Transpose(
        PrepareScratchCopy(matmul.b.As(stored), DataType::kFloat32, kernel), -1,
        -2)));
  }
  if (matmul.bias && matmul.bias->dtype() != DataType::kFloat32) {
    matmul.bias = Operand(copies[1].emplace(
        PrepareScratchCopy(matmul.bias, DataType::kFloat32, kernel)));
  }
}

}  // namespace

void Prepare(MatmulProblem&& matmul, Kernel& kernel) {
  if (matmul.out->numel() == 0) return;
  const MatmulLoops given(*matmul.a, *matmul.b, *matmul.out);
  MatmulSlots slots;
  if (IsGemv(matmul)) {
    const Operands operands(matmul, given, slots);
    return RowsPerWarp(operands.rows) == 1
               ? AddMatmul(GemvKernel<1>{operands}, slots, kernel)
               : AddMatmul(GemvKernel<RowsPerWarp(kMaxGemvRows)>{operands},
                           slots, kernel);
  }
  if (!BlasMatmul::IsAvailable())
    return AddMatmul(TiledKernel{Operands(matmul, given, slots)}, slots,
                     kernel);
  std::optional<Tensor> copies[2];
  if (given.rows.extent > kMaxGemvRows) WidenWeights(matmul, copies, kernel);
  const MatmulLoops loops(*matmul.a, *matmul.b, *matmul.out);
  const TiledKernel tiled{Operands(matmul, loops, slots)};
  const std::optional<BlasMatmul> blas =
      BlasMatmul::Prepare(matmul, loops, kernel);
  if (!blas) return AddMatmul(tiled, slots, kernel);
  kernel.Add(
      [blas = *blas, tiled, geometry = tiled.geometry(), slots](Frame frame) {
        if (!blas.TryEnqueue(frame)) slots.Enqueue(tiled, geometry, frame);
      });
}

bool IsGemv(const MatmulProblem& matmul) {
  return matmul.b->stride(-2) == 1 &&
         MatmulLoops(*matmul.a, *matmul.b, *matmul.out).rows.extent <=
             kMaxGemvRows;
}

void PrepareMatmul(const MatmulProblem& matmul, const Operand& out,
                   Kernel& kernel) {
  MatmulProblem redirected(MatmulArgs{matmul.a, matmul.b, out});
  redirected.bias = matmul.bias;
  redirected.alpha = matmul.alpha;
  Prepare(std::move(redirected), kernel);
}

}  // namespace infini::ops::gpu
