#include "eager/cpu/matmul/tiled_matmul.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "eager/core/allocation.h"
#include "eager/cpu/movement.h"
#include "infini/rt/threads.h"

namespace infini::ops::cpu {
namespace {

// Up to this many rows, an unpacked B is read in place; beyond, packing it
// block by block pays.
constexpr std::size_t kMaxGemvRows = 24;
// Up to this many rows, dot products beat transposing a row-major weight.
constexpr std::size_t kDotRows = 6;
// This many rows of an unpacked B stay in the cache between passes.
constexpr std::size_t kStridedK = 128;
// The packed block fills the L1 cache, and its K amortises reloading the
// accumulators.
constexpr std::size_t kGatherPanels = 2;
constexpr std::size_t kGatherK = 256;
// In floats. Bounds the workspace: a larger matrix is packed tile by tile.
constexpr std::size_t kMaxCopy = std::size_t{1} << 22;
constexpr std::size_t kHalfTile = kTileColumns / 2;
constexpr std::ptrdiff_t kFloatSize = sizeof(float);

// The part of `whole` from index `k` of K on. Only the last one finishes the
// sums.
PanelMatmul SliceK(const PanelMatmul& whole, std::size_t k,
                   std::size_t k_size) {
  PanelMatmul part = whole;
  part.a += k;
  part.k_size = std::min(k_size, whole.k_size - k);
  part.resume = k > 0;
  if (k + k_size < whole.k_size) {
    part.scale = 1;
    part.bias = nullptr;
  }
  return part;
}

bool MayBeConstant(const Tensor& b) {
  return b.opaque() || (b.storage() != nullptr && b.storage()->constant());
}

bool IsFloatRows(const Tensor& a) {
  return a.dtype() == DataType::kFloat32 && a.stride(-1) == 1;
}

}  // namespace

bool PackingKeepsBits(std::size_t rows) { return rows > kDotRows; }

TiledMatmul::TiledMatmul(const MatmulProblem& matmul, Kernel& kernel)
    : TiledMatmul(matmul,
                  IsFloatRows(*matmul.a)
                      ? matmul.a
                      : Operand(PrepareScratchCopy(matmul.a, DataType::kFloat32,
                                                   kernel)),
                  kernel) {}

TiledMatmul::TiledMatmul(const MatmulProblem& matmul, const Operand& a,
                         Kernel& kernel)
    : loops_(*a, *matmul.b, *matmul.out),
      k_size_(a->size(-1)),
      columns_(matmul.out->size(-1)),
      // The last of several is halved, so that threads finish closer together.
      wide_tiles_(
          std::max<std::size_t>(DivideUp(columns_, kTileColumns) - 1, 1)),
      column_tiles_(
          std::max(DivideUp(columns_, kHalfTile) - wide_tiles_, wide_tiles_)),
      row_tiles_(DivideUp(loops_.rows.extent, kTileRows)),
      a_(a.address()),
      b_(PrepareSource(matmul.b, kernel)),
      b_size_(static_cast<std::ptrdiff_t>(rt::kDataTypeToSize.at(b_.dtype))),
      b_k_stride_(b_.matrix.rows.stride / b_size_),
      b_panel_stride_(b_.matrix.columns.group_stride / b_size_),
      // Guesses the thread's next tile. A wrong guess only wastes a prefetch.
      next_tile_offset_(
          b_.matrix.columns.OffsetOf(rt::num_threads() * kTileColumns)),
      // Dot products sum in another order, and a result with a constant weight
      // must not depend on the number of rows.
      uses_dots_(!MayBeConstant(*matmul.b) && loops_.rows.extent <= kDotRows &&
                 b_k_stride_ == 1),
      gather_(b_.matrix, b_.dtype),
      stored_(&FindMatmulRoutines(b_.dtype)),
      widened_(&FindMatmulRoutines(DataType::kFloat32)),
      alpha_(matmul.alpha),
      bias_(matmul.bias ? std::optional(matmul.bias.address()) : std::nullopt),
      bias_reader_(matmul.bias),
      affine_(FindRowRoutines().affine),
      out_(matmul.out.address()),
      writer_(matmul.out) {}

// Above two rows of tiles (288 rows), B is packed once into the workspace, so
// that each row of tiles need not pack its own.
TiledMatmul::Source TiledMatmul::PrepareSource(const Operand& b,
                                               Kernel& kernel) const {
  const Matrix matrix(b);
  if (IsPacked(*b) &&
      matrix.columns.stride == static_cast<std::ptrdiff_t>(b->element_size()))
    return {matrix, b->dtype(), true};
  if (row_tiles_ > 2 && matrices() == 1 && k_size_ > 0 &&
      k_size_ * AlignUp(columns_, kPanelWidth) <= kMaxCopy) {
    return {PreparePanelCopy(b, kernel), DataType::kFloat32, true};
  }
  return {matrix, b->dtype(), false};
}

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
  const bool in_one_go = b_.in_panels || k_size_ <= kStridedK;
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
  const std::size_t panels = DivideUp(tile.columns, kPanelWidth);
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

  if (k_size_ == 0) {  // The operands may have no address.
    for (std::size_t row = 0; row < tile.rows; ++row, sums += stride) {
      std::fill_n(sums, tile.columns, 0.0F);
      affine_(sums, sums, tile.columns, 0, alpha_, nullptr, bias);
    }
    return;
  }

  const auto offsets = loops_.batch.OffsetsOf(tile.matrix);
  const std::byte* b = frame[b_.matrix.At(0, tile.column)] + offsets[1];
  const PanelMatmul whole{
      .a = reinterpret_cast<const float*>(
          frame[a_] + offsets[0] +
          static_cast<std::ptrdiff_t>(tile.row) * loops_.rows.strides[0]),
      .a_row_stride = loops_.rows.strides[0] / kFloatSize,
      .b = b,
      .b_k_stride = b_k_stride_,
      .b_panel_stride = b_panel_stride_,
      .rows = tile.rows,
      .panels = panels,
      .k_size = k_size_,
      .sums = sums,
      .sums_row_stride = stride,
      .resume = false,
      .scale = alpha_,
      .bias = bias,
      .next_b = b + next_tile_offset_};
  if (b_.in_panels) {
    stored_->multiply_panels(whole);
  } else if (uses_dots_) {
    SumByDots(whole, tile.columns);
  } else if (tile.rows <= kMaxGemvRows && b_.matrix.columns.stride == b_size_ &&
             tile.columns % kPanelWidth == 0) {
    SumInPlace(whole);
  } else {
    SumGathered(whole, tile.columns);
  }
}

void TiledMatmul::SumByDots(const PanelMatmul& tile,
                            std::size_t columns) const {
  const auto* b = static_cast<const std::byte*>(tile.b);
  const void* weights[kTileColumns];
  for (std::size_t i = 0; i < columns; ++i)
    weights[i] = b + b_.matrix.columns.OffsetOf(i);
  const float* a = tile.a;
  float* sums = tile.sums;
  for (std::size_t row = 0; row < tile.rows; ++row) {
    stored_->dot_rows(sums, a, weights, columns, k_size_);
    affine_(sums, sums, columns, 0, tile.scale, nullptr, tile.bias);
    a += tile.a_row_stride;
    sums += tile.sums_row_stride;
  }
}

void TiledMatmul::SumInPlace(const PanelMatmul& tile) const {
  const auto* b = static_cast<const std::byte*>(tile.b);
  const std::size_t k_size = tile.rows == 1 ? k_size_ : kStridedK;
  for (std::size_t k = 0; k < k_size_; k += k_size) {
    PanelMatmul part = SliceK(tile, k, k_size);
    part.b = b + b_.matrix.rows.OffsetOf(k);
    part.next_b = b + b_.matrix.rows.OffsetOf(k + part.k_size);
    stored_->multiply_panels(part);
  }
}

void TiledMatmul::SumGathered(const PanelMatmul& tile,
                              std::size_t columns) const {
  alignas(kAlignment) float gathered[kGatherPanels][kGatherK * kPanelWidth];
  for (std::size_t k = 0; k < k_size_; k += kGatherK) {
    const std::byte* b =
        static_cast<const std::byte*>(tile.b) + b_.matrix.rows.OffsetOf(k);
    for (std::size_t first = 0; first < tile.panels; first += kGatherPanels) {
      PanelMatmul part = SliceK(tile, k, kGatherK);
      part.b = part.next_b = gathered;
      part.b_k_stride = kPanelWidth;
      part.b_panel_stride = kGatherK * kPanelWidth;
      part.panels = std::min(kGatherPanels, tile.panels - first);
      part.sums += first * kPanelWidth;
      if (part.bias != nullptr) part.bias += first * kPanelWidth;
      for (std::size_t panel = 0; panel < part.panels; ++panel) {
        const std::size_t column = (first + panel) * kPanelWidth;
        gather_(gathered[panel], b + b_.matrix.columns.OffsetOf(column),
                part.k_size, std::min(kPanelWidth, columns - column));
      }
      widened_->multiply_panels(part);
    }
  }
}

}  // namespace infini::ops::cpu
