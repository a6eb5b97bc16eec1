// linear, matmul and gemm: one product, computed tile by tile.
#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <optional>

#include "eager/cpu/loops.h"
#include "eager/cpu/movement.h"
#include "eager/cpu/packed_matrix.h"
#include "eager/cpu/runs.h"
#include "eager/operators.h"
#include "eager/product.h"

namespace infini::ops::cpu {
namespace {

// A tile's sums fit the L2 cache, and its rows repay gathering the weights.
constexpr std::size_t kTileRows = 144;
// One panel of this depth stays in the L1 cache while the rows pass over it.
constexpr std::size_t kBlockDepth = 128;
// Up to here, weights are read where they lie; beyond, a float32 copy pays.
constexpr std::size_t kFewRows = 24;
// Up to here, dot products beat transposing a row-major weight.
constexpr std::size_t kDotRows = 8;
// Five cache lines, so that a panel's rows spread over all sets of the cache.
constexpr std::size_t kGatherStride = kTileColumns + kPanelWidth;

class TiledProduct {
 public:
  // `a` is float32 with unit stride, and `out` is not empty.
  TiledProduct(const Product& product, const Operand& a)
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

  std::size_t tiles() const {
    return loops_.batch.size() * row_tiles_ * column_tiles_;
  }

  // Loading a weight costs about as much as multiplying it with four rows.
  std::size_t tile_cost() const {
    return (depth_ + 1) * std::min(columns_, kTileColumns) *
           DivideUp(std::min(loops_.rows.extent, kTileRows), 4);
  }

  void operator()(Frame frame, std::size_t index) const {
    const std::size_t column = index % column_tiles_ * kTileColumns;
    const std::size_t band = index / column_tiles_;
    const std::size_t row = band % row_tiles_ * kTileRows;
    const auto offsets = loops_.batch.OffsetsOf(band / row_tiles_);
    const auto skipped = static_cast<std::ptrdiff_t>(row);

    alignas(kAlignment) float sums[kTileRows * kTileColumns];
    const Tile tile{
        .a = reinterpret_cast<const float*>(frame[a_] + offsets[0] +
                                            skipped * loops_.rows.strides[0]),
        .b = frame[b_.address] + offsets[1] + b_.columns.OffsetOf(column),
        .rows = std::min(kTileRows, loops_.rows.extent - row),
        .columns = std::min(kTileColumns, columns_ - column),
        .sums = sums};
    if (depth_ == 0) {
      std::fill_n(sums, tile.rows * kTileColumns, 0.0F);
    } else if (uses_dots_) {
      SumByDots(tile);
    } else if (CanReadInPlace(tile)) {
      SumInPlace(tile);
    } else {
      SumGathered(tile);
    }
    Finish(frame, tile,
           frame[out_] + offsets[2] + skipped * loops_.rows.strides[2], column);
  }

 private:
  struct Tile {
    const float* a;
    const std::byte* b;
    std::size_t rows;
    std::size_t columns;
    float* sums;
  };

  std::ptrdiff_t a_row_stride() const {
    return loops_.rows.strides[0] / static_cast<std::ptrdiff_t>(sizeof(float));
  }

  // The part of `tile` that starts at depth `k`, still without its `b`.
  PanelProduct BlockOf(const Tile& tile, std::size_t k,
                       std::size_t depth) const {
    return {.a = tile.a + k,
            .a_row_stride = a_row_stride(),
            .rows = tile.rows,
            .panels = DivideUp(tile.columns, kPanelWidth),
            .depth = std::min(depth, depth_ - k),
            .sums = tile.sums,
            .resume = k > 0};
  }

  bool CanReadInPlace(const Tile& tile) const {
    if (b_packed_) return tile.rows <= kFewRows || stored_ == widened_;
    return tile.rows <= kFewRows && b_.columns.stride == b_size_ &&
           tile.columns % kPanelWidth == 0;
  }

  void SumByDots(const Tile& tile) const {
    const void* columns[kTileColumns];
    for (std::size_t i = 0; i < tile.columns; ++i)
      columns[i] = tile.b + b_.columns.OffsetOf(i);
    const float* a = tile.a;
    for (std::size_t row = 0; row < tile.rows; ++row, a += a_row_stride()) {
      stored_->dot_rows(tile.sums + row * kTileColumns, a, columns,
                        tile.columns, depth_);
    }
  }

  void SumInPlace(const Tile& tile) const {
    const std::size_t depth = tile.rows == 1 ? depth_ : kBlockDepth;
    for (std::size_t k = 0; k < depth_; k += depth) {
      PanelProduct block = BlockOf(tile, k, depth);
      block.b = tile.b + b_.rows.OffsetOf(k);
      block.b_depth_stride = b_.rows.stride / b_size_;
      block.b_panel_stride = b_.columns.group_stride / b_size_;
      stored_->multiply_panels(block);
    }
  }

  void SumGathered(const Tile& tile) const {
    alignas(kAlignment) float gathered[kBlockDepth * kGatherStride];
    if (!b_packed_ && tile.columns % kPanelWidth != 0) {
      std::fill_n(gathered, std::min(depth_, kBlockDepth) * kGatherStride,
                  0.0F);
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
  void Gather(const std::byte* b, std::size_t columns,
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

  void Finish(Frame frame, const Tile& tile, std::byte* out,
              std::size_t column) const {
    float buffer[kTileColumns];
    const float* bias =
        bias_ ? bias_reader_.Read(frame[*bias_], column, tile.columns, buffer)
              : nullptr;
    for (std::size_t row = 0; row < tile.rows;
         ++row, out += loops_.rows.strides[2]) {
      float* sums = tile.sums + row * kTileColumns;
      float* result = writer_.Target(out, column, sums);
      affine_(result, sums, tile.columns, 0, alpha_, nullptr, bias);
      writer_.Write(out, column, tile.columns, result);
    }
  }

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

void PrepareProduct(const Product& product, Kernel& kernel) {
  if (product.out->numel() == 0) return;
  std::optional<Tensor> widened;
  if (product.a->dtype() != DataType::kFloat32 || product.a->stride(-1) != 1) {
    widened.emplace(PrepareScratchCopy(product.a, DataType::kFloat32, kernel));
  }
  const TiledProduct tiled(product, widened ? Operand(*widened) : product.a);
  AddForEach(kernel, tiled.tiles(), tiled.tile_cost(), tiled);
}

}  // namespace

void Prepare(const LinearArgs& args, Kernel& kernel) {
  PrepareProduct(Product(args), kernel);
}

void Prepare(const MatmulArgs& args, Kernel& kernel) {
  PrepareProduct(Product(args), kernel);
}

void Prepare(const GemmArgs& args, Kernel& kernel) {
  PrepareProduct(Product(args), kernel);
}

}  // namespace infini::ops::cpu
