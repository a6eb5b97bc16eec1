#include "eager/cpu/tiled_product.h"

#include <algorithm>
#include <cstdlib>

#include "eager/allocation.h"
#include "eager/cpu/movement.h"

namespace infini::ops::cpu {
namespace {

// One panel of this depth stays in the L1 cache while the rows pass over it.
constexpr std::size_t kBlockDepth = 128;
// Up to here, weights are read where they lie; beyond, a float32 copy pays.
constexpr std::size_t kFewRows = 24;
// Up to here, dot products beat transposing a row-major weight.
constexpr std::size_t kDotRows = 8;
// Five cache lines, so that a panel's rows spread over all sets of the cache.
constexpr std::size_t kGatherStride = kTileColumns + kPanelWidth;

bool IsFloatRows(const Tensor& a) {
  return a.dtype() == DataType::kFloat32 && a.stride(-1) == 1;
}

}  // namespace

TiledProduct::TiledProduct(const Product& product, Kernel& kernel)
    : TiledProduct(product, IsFloatRows(*product.a)
                                ? product.a
                                : Operand(PrepareScratchCopy(
                                      product.a, DataType::kFloat32, kernel))) {
}

TiledProduct::TiledProduct(const Product& product, const Operand& a)
    : a_(a.address()),
      b_(product.b),
      out_(product.out.address()),
      bias_(product.bias ? std::optional(product.bias.address())
                         : std::nullopt),
      writer_(product.out),
      bias_reader_(product.bias),
      alpha_(product.alpha),
      depth_(product.a->size(-1)),
      columns_(product.out->size(-1)),
      b_size_(static_cast<std::ptrdiff_t>(product.b->element_size())),
      b_packed_(IsPacked(*product.b) && b_.columns.stride == b_size_),
      stored_(&FindProductRoutines(product.b->dtype())),
      widened_(&FindProductRoutines(DataType::kFloat32)),
      affine_(FindRowRoutines().affine),
      widen_(FindConvertRoutine(DataType::kFloat32, product.b->dtype())),
      loops_(*a, *product.b, *product.out) {
  // Dot products sum in another order, which a constant must never show.
  const bool may_be_constant =
      product.b->opaque() ||
      (product.b->storage() != nullptr && product.b->storage()->constant());
  uses_dots_ = !may_be_constant && loops_.rows.extent <= kDotRows &&
               b_.rows.stride == b_size_;
  column_tiles_ = DivideUp(columns_, kTileColumns);
  row_tiles_ = DivideUp(loops_.rows.extent, kTileRows);
}

// Loading a weight costs about as much as multiplying it with four rows.
std::size_t TiledProduct::tile_cost() const {
  return (depth_ + 1) * std::min(columns_, kTileColumns) *
         DivideUp(std::min(loops_.rows.extent, kTileRows), 4);
}

TiledProduct::Tile TiledProduct::TileAt(std::size_t index) const {
  const std::size_t column = index % column_tiles_ * kTileColumns;
  const std::size_t band = index / column_tiles_;
  const std::size_t row = band % row_tiles_ * kTileRows;
  return {.matrix = band / row_tiles_,
          .row = row,
          .column = column,
          .rows = std::min(kTileRows, loops_.rows.extent - row),
          .columns = std::min(kTileColumns, columns_ - column)};
}

void TiledProduct::Compute(Frame frame, const Tile& tile, float* sums) const {
  const auto offsets = loops_.batch.OffsetsOf(tile.matrix);
  const Work work{
      .a = reinterpret_cast<const float*>(frame[a_] + offsets[0]) +
           static_cast<std::ptrdiff_t>(tile.row) * a_row_stride(),
      .b = frame[b_.address] + offsets[1] + b_.columns.OffsetOf(tile.column),
      .rows = tile.rows,
      .columns = tile.columns,
      .sums = sums};
  if (depth_ == 0) {
    std::fill_n(sums, tile.rows * kTileColumns, 0.0F);
  } else if (uses_dots_) {
    SumByDots(work);
  } else if (CanReadInPlace(work)) {
    SumInPlace(work);
  } else {
    SumGathered(work);
  }
  float buffer[kTileColumns];
  const float* bias = bias_ ? bias_reader_.Read(frame[*bias_], tile.column,
                                                tile.columns, buffer)
                            : nullptr;
  for (std::size_t row = 0; row < tile.rows; ++row, sums += kTileColumns)
    affine_(sums, sums, tile.columns, 0, alpha_, nullptr, bias);
}

void TiledProduct::Store(Frame frame, const Tile& tile,
                         const float* sums) const {
  const std::ptrdiff_t stride = loops_.rows.strides[2];
  std::byte* out = frame[out_] + loops_.batch.OffsetsOf(tile.matrix)[2] +
                   static_cast<std::ptrdiff_t>(tile.row) * stride;
  for (std::size_t row = 0; row < tile.rows; ++row, out += stride)
    writer_.Write(out, tile.column, tile.columns, sums + row * kTileColumns);
}

void TiledProduct::operator()(Frame frame, std::size_t index) const {
  alignas(kAlignment) float sums[kTileSize];
  const Tile tile = TileAt(index);
  Compute(frame, tile, sums);
  Store(frame, tile, sums);
}

// The part of `tile` that starts at depth `k`, still without its `b`.
PanelProduct TiledProduct::BlockOf(const Work& tile, std::size_t k,
                                   std::size_t depth) const {
  return {.a = tile.a + k,
          .a_row_stride = a_row_stride(),
          .rows = tile.rows,
          .panels = DivideUp(tile.columns, kPanelWidth),
          .depth = std::min(depth, depth_ - k),
          .sums = tile.sums,
          .resume = k > 0};
}

bool TiledProduct::CanReadInPlace(const Work& tile) const {
  if (b_packed_) return tile.rows <= kFewRows || stored_ == widened_;
  return tile.rows <= kFewRows && b_.columns.stride == b_size_ &&
         tile.columns % kPanelWidth == 0;
}

void TiledProduct::SumByDots(const Work& tile) const {
  const void* columns[kTileColumns];
  for (std::size_t i = 0; i < tile.columns; ++i)
    columns[i] = tile.b + b_.columns.OffsetOf(i);
  const float* a = tile.a;
  for (std::size_t row = 0; row < tile.rows; ++row, a += a_row_stride()) {
    stored_->dot_rows(tile.sums + row * kTileColumns, a, columns, tile.columns,
                      depth_);
  }
}

void TiledProduct::SumInPlace(const Work& tile) const {
  const std::size_t depth = tile.rows == 1 ? depth_ : kBlockDepth;
  for (std::size_t k = 0; k < depth_; k += depth) {
    PanelProduct block = BlockOf(tile, k, depth);
    block.b = tile.b + b_.rows.OffsetOf(k);
    block.b_depth_stride = b_.rows.stride / b_size_;
    block.b_panel_stride = b_.columns.group_stride / b_size_;
    stored_->multiply_panels(block);
  }
}

void TiledProduct::SumGathered(const Work& tile) const {
  alignas(kAlignment) float gathered[kBlockDepth * kGatherStride];
  if (!b_packed_ && tile.columns % kPanelWidth != 0) {
    std::fill_n(gathered, std::min(depth_, kBlockDepth) * kGatherStride, 0.0F);
  }
  for (std::size_t k = 0; k < depth_; k += kBlockDepth) {
    PanelProduct block = BlockOf(tile, k, kBlockDepth);
    block.b = gathered;
    block.b_depth_stride =
        static_cast<std::ptrdiff_t>(b_packed_ ? kPanelWidth : kGatherStride);
    block.b_panel_stride = static_cast<std::ptrdiff_t>(
        b_packed_ ? kBlockDepth * kPanelWidth : kPanelWidth);
    Gather(tile.b + b_.rows.OffsetOf(k), tile.columns, block, gathered);
    widened_->multiply_panels(block);
  }
}

// Copies a block of `b` as float32, along whichever axis is cheaper to read.
void TiledProduct::Gather(const std::byte* b, std::size_t columns,
                          const PanelProduct& block, float* to) const {
  if (b_packed_) {
    for (std::size_t panel = 0; panel < block.panels; ++panel) {
      widen_(to + panel * block.b_panel_stride, sizeof(float),
             b + b_.columns.OffsetOf(panel * kPanelWidth), b_size_,
             block.depth * kPanelWidth);
    }
  } else if (!b_.rows.even() ||
             std::abs(b_.columns.stride) <= std::abs(b_.rows.stride)) {
    for (std::size_t k = 0; k < block.depth; ++k) {
      widen_(to + k * kGatherStride, sizeof(float), b + b_.rows.OffsetOf(k),
             b_.columns.stride, columns);
    }
  } else {
    for (std::size_t column = 0; column < columns; ++column) {
      widen_(to + column, kGatherStride * sizeof(float),
             b + b_.columns.OffsetOf(column), b_.rows.stride, block.depth);
    }
  }
}

}  // namespace infini::ops::cpu
