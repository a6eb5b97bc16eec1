#include "eager/cpu/matmul/tiled_matmul.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "eager/core/allocation.h"
#include "eager/cpu/movement.h"

namespace infini::ops::cpu {
namespace {

constexpr std::size_t kHalfTile = kTileColumns / 2;
constexpr std::ptrdiff_t kFloatSize = sizeof(float);

bool IsFloatRows(const Tensor& a) {
  return a.dtype() == DataType::kFloat32 && a.stride(-1) == 1;
}

}  // namespace

TiledMatmul::TiledMatmul(const MatmulProblem& matmul, Int8Activations& shared,
                         Kernel& kernel)
    : TiledMatmul(matmul,
                  IntegerProduct::Takes(*matmul.b)
                      ? Operand(shared.Prepare(matmul.a, kernel))
                  : IsFloatRows(*matmul.a)
                      ? matmul.a
                      : Operand(PrepareScratchCopy(matmul.a, DataType::kFloat32,
                                                   kernel)),
                  kernel) {}

TiledMatmul::TiledMatmul(const MatmulProblem& matmul, const Operand& a,
                         Kernel& kernel)
    : loops_(*a, *matmul.b, *matmul.out),
      k_size_(matmul.a->size(-1)),
      columns_(matmul.out->size(-1)),
      // The last of several is halved, so that threads finish closer together.
      wide_tiles_(
          std::max<std::size_t>(DivideUp(columns_, kTileColumns) - 1, 1)),
      column_tiles_(
          std::max(DivideUp(columns_, kHalfTile) - wide_tiles_, wide_tiles_)),
      row_tiles_(DivideUp(loops_.rows.extent, kTileRows)),
      a_(a.address()),
      product_(IntegerProduct::Takes(*matmul.b)
                   ? Product(IntegerProduct(matmul.b))
                   : Product(FloatProduct(matmul.b, loops_, kernel))),
      alpha_(matmul.alpha),
      bias_(matmul.bias ? std::optional(matmul.bias.address()) : std::nullopt),
      bias_reader_(matmul.bias),
      out_(matmul.out.address()),
      writer_(matmul.out) {}

// Loading a weight costs about as much as multiplying it with four rows.
std::size_t TiledMatmul::tile_cost() const {
  return (k_size_ + 1) * std::min(columns_, kTileColumns) *
         DivideUp(std::min(loops_.rows.extent, kTileRows), 4);
}

TiledMatmul::Tile TiledMatmul::TileAt(std::size_t index) const {
  Tile tile{};
  // Most matmuls are one row of tiles, and need no division.
  if (index >= column_tiles_) {
    const std::size_t band = index / column_tiles_;
    index %= column_tiles_;
    tile.matrix = band / row_tiles_;
    tile.row = band % row_tiles_ * kTileRows;
  }
  tile.column = (index + std::min(index, wide_tiles_)) * kHalfTile;
  tile.rows = std::min(kTileRows, loops_.rows.extent - tile.row);
  tile.columns = std::min(index < wide_tiles_ ? kTileColumns : kHalfTile,
                          columns_ - tile.column);
  return tile;
}

void TiledMatmul::Compute(Frame frame, const Tile& tile, float* sums) const {
  ComputeInto(frame, tile, sums, kTileColumns);
}

void TiledMatmul::Store(Frame frame, const Tile& tile,
                        const float* sums) const {
  std::byte* out = OutRow(frame, tile);
  for (std::size_t row = 0; row < tile.rows;
       ++row, out += loops_.rows.strides[2])
    writer_.Write(out, tile.column, tile.columns, sums + row * kTileColumns);
}

void TiledMatmul::operator()(Frame frame, std::size_t index) const {
  const Tile tile = TileAt(index);
  // Sums that are revisited stay in the cache better when contiguous.
  const auto* floats = std::get_if<FloatProduct>(&product_);
  const bool in_one_go =
      floats != nullptr ? !floats->revisits_sums() : tile.rows == 1;
  if (in_one_go && writer_.direct() && tile.columns % kPanelWidth == 0) {
    return ComputeInto(
        frame, tile,
        reinterpret_cast<float*>(OutRow(frame, tile)) + tile.column,
        loops_.rows.strides[2] / kFloatSize);
  }
  alignas(kAlignment) float sums[kTileSize];
  Compute(frame, tile, sums);
  Store(frame, tile, sums);
}

std::byte* TiledMatmul::OutRow(Frame frame, const Tile& tile) const {
  return frame[out_] + loops_.batch.OffsetsOf(tile.matrix)[2] +
         static_cast<std::ptrdiff_t>(tile.row) * loops_.rows.strides[2];
}

void TiledMatmul::ComputeInto(Frame frame, const Tile& tile, float* sums,
                              std::ptrdiff_t stride) const {
  float padded_bias[kTileColumns];
  const float* bias = nullptr;
  if (bias_) {
    bias = bias_reader_.Read(frame[*bias_], tile.column, tile.columns,
                             padded_bias);
    if (tile.columns % kPanelWidth != 0) {
      std::memmove(padded_bias, bias, tile.columns * sizeof(float));
      std::fill(padded_bias + tile.columns, std::end(padded_bias), 0.0F);
      bias = padded_bias;
    }
  }

  const auto offsets = loops_.batch.OffsetsOf(tile.matrix);
  const std::ptrdiff_t a_stride = loops_.rows.strides[0];
  const TileWork work{
      .a = k_size_ == 0 ? nullptr
                        : frame[a_] + offsets[0] +
                              static_cast<std::ptrdiff_t>(tile.row) * a_stride,
      .a_row_stride = a_stride,
      .b_offset = offsets[1],
      .rows = tile.rows,
      .column = tile.column,
      .columns = tile.columns,
      .sums = sums,
      .sums_row_stride = stride,
      .scale = alpha_,
      .bias = bias};
  std::visit([&](const auto& product) { product.Compute(frame, work); },
             product_);
}

}  // namespace infini::ops::cpu
