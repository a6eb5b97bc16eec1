#include "eager/cpu/matmul/float_product.h"

#include <algorithm>

#include "eager/core/allocation.h"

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

// The part of `whole` from index `k` of K on. Only the last one finishes the
// sums.
PanelMatmul SliceK(const PanelMatmul& whole, std::size_t k,
                   std::size_t k_size) {
  PanelMatmul part = whole;
  if (part.a_columns != nullptr) {
    part.a_columns += k;
  } else {
    part.a += k;
  }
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

// A result must not depend on the size of the batch, nor with a constant weight
// on the number of rows.
bool UsesDots(const Tensor& b, const MatmulLoops& loops) {
  return !MayBeConstant(b) && loops.rows.extent <= kDotRows &&
         b.stride(-2) == 1;
}

}  // namespace

bool PackingKeepsBits(std::size_t rows) { return rows > kDotRows; }

FloatProduct::FloatProduct(const Operand& b, const MatmulLoops& loops,
                           Kernel& kernel)
    : FloatProduct(b, loops.rows.extent * loops.batch.size(),
                   UsesDots(*b, loops), kernel) {}

FloatProduct::FloatProduct(const Operand& b, std::size_t rows, bool uses_dots,
                           Kernel& kernel)
    : k_size_(b->size(-2)),
      b_(uses_dots ? Source{Matrix(b), b->dtype(), false}
                   : PrepareSource(b, rows, kernel)),
      b_size_(static_cast<std::ptrdiff_t>(rt::kDataTypeToSize.at(b_.dtype))),
      b_k_stride_(b_.matrix.rows.stride / b_size_),
      b_panel_stride_(b_.matrix.columns.group_stride / b_size_),
      uses_dots_(uses_dots),
      gather_(b_.matrix, b_.dtype),
      stored_(&FindMatmulRoutines(b_.dtype)),
      widened_(&FindMatmulRoutines(DataType::kFloat32)),
      affine_(FindRowRoutines().affine) {}

FloatProduct::Source FloatProduct::PrepareSource(const Operand& b,
                                                 std::size_t rows,
                                                 Kernel& kernel) {
  if (IsQuantized(*b) || (IsPacked(*b) && b->ndim() > 2)) {
    const Tensor values = PackingOf(*b).PrepareUnpack(b, kernel);
    return PrepareSource(Operand(values), rows, kernel);
  }
  const Matrix matrix(b);
  if (IsPacked(*b) &&
      matrix.columns.stride == static_cast<std::ptrdiff_t>(b->element_size()))
    return {matrix, b->dtype(), true};
  // Above two rows of tiles, B is packed once into the workspace, so that each
  // row of tiles need not pack its own.
  const std::size_t size = b->size(-2) * AlignUp(b->size(-1), kPanelWidth);
  if (rows > 2 * kTileRows && b->numel() == b->size(-2) * b->size(-1) &&
      size > 0 && size <= kMaxCopy)
    return {PreparePanelCopy(b, kernel), DataType::kFloat32, true};
  return {matrix, b->dtype(), false};
}

bool FloatProduct::revisits_sums(std::size_t /*rows*/) const {
  return !b_.in_panels && k_size_ > kStridedK;
}

void FloatProduct::Compute(Frame frame, const TileWork& tile) const {
  if (k_size_ == 0) {  // The operands may have no address.
    float* sums = tile.sums;
    for (std::size_t row = 0; row < tile.rows;
         ++row, sums += tile.sums_row_stride) {
      std::fill_n(sums, tile.columns, 0.0F);
      affine_(sums, sums, tile.columns, 0, tile.scale, nullptr, tile.bias);
    }
    return;
  }

  const std::byte* b = frame[b_.matrix.At(0, tile.column)] + tile.b_offset;
  const PanelMatmul whole{.a = reinterpret_cast<const float*>(tile.a),
                          .a_row_stride = tile.a_row_stride / kFloatSize,
                          .b = b,
                          .b_k_stride = b_k_stride_,
                          .b_panel_stride = b_panel_stride_,
                          .rows = tile.rows,
                          .panels = DivideUp(tile.columns, kPanelWidth),
                          .k_size = k_size_,
                          .sums = tile.sums,
                          .sums_row_stride = tile.sums_row_stride,
                          .resume = false,
                          .scale = tile.scale,
                          .bias = tile.bias,
                          .finish = tile.finish,
                          .next_b = b + b_.matrix.columns.OffsetOf(
                                            AlignUp(tile.columns, kPanelWidth)),
                          .a_rows = tile.a_rows,
                          .a_columns = tile.a_columns};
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

void FloatProduct::SumByDots(const PanelMatmul& tile,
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

void FloatProduct::SumInPlace(const PanelMatmul& tile) const {
  const auto* b = static_cast<const std::byte*>(tile.b);
  const std::size_t k_size = tile.rows == 1 ? k_size_ : kStridedK;
  for (std::size_t k = 0; k < k_size_; k += k_size) {
    PanelMatmul part = SliceK(tile, k, k_size);
    part.b = b + b_.matrix.rows.OffsetOf(k);
    part.next_b = b + b_.matrix.rows.OffsetOf(k + part.k_size);
    stored_->multiply_panels(part);
  }
}

void FloatProduct::SumGathered(const PanelMatmul& tile,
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
