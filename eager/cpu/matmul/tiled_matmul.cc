#include "eager/cpu/matmul/tiled_matmul.h"

#include <algorithm>
#include <cstring>

#include "eager/core/allocation.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/movement.h"

namespace infini::ops::cpu {
namespace {

// A B of this many elements leaves half of the L2 cache to A and the result.
constexpr std::size_t kMaxCachedB = std::size_t{1} << 16;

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
    : TiledMatmul(matmul, a, MatmulLoops(*a, *matmul.b, *matmul.out), kernel) {}

TiledMatmul::TiledMatmul(const MatmulProblem& matmul, const Operand& a,
                         const MatmulLoops& loops, Kernel& kernel)
    : TiledMatmul(IntegerProduct::Takes(*matmul.b)
                      ? Product(IntegerProduct(matmul.b))
                      : Product(FloatProduct(matmul.b, loops, kernel)),
                  a.address(), *matmul.b, matmul.bias, matmul.out, loops) {
  alpha_ = matmul.alpha;
}

TiledMatmul::TiledMatmul(const Product& product, Address a, const Tensor& b,
                         const Operand& bias, const Operand& out,
                         const MatmulLoops& loops)
    : loops_(loops),
      k_size_(b.size(-2)),
      columns_(b.size(-1)),
      a_(a),
      product_(product),
      tiling_(loops_.batch.size(), loops_.rows.extent, columns_,
              PrefersWideTiles()),
      bias_(bias ? std::optional(bias.address()) : std::nullopt),
      bias_reader_(bias),
      matrices_per_bias_(loops_.batch.size() /
                         (bias ? bias->numel() / columns_ : 1)),
      out_(out.address()),
      out_column_stride_(ByteStride(*out, -1)),
      is_out_float_rows_(IsFloatRows(*out)),
      store_({out->dtype(), loops_.rows.strides[2], out_column_stride_},
             {DataType::kFloat32, Signed(tiling_.width()) * kFloatSize,
              kFloatSize}) {}

bool TiledMatmul::IsInPanels() const {
  return std::visit([](const auto& product) { return product.is_in_panels(); },
                    product_);
}

bool TiledMatmul::PrefersWideTiles() const {
  return IsInPanels() && loops_.rows.extent > kTileRows &&
         k_size_ * columns_ <= kMaxCachedB;
}

bool TiledMatmul::can_finish() const {
  return IsInPanels() && !std::holds_alternative<DepthwiseProduct>(product_) &&
         k_size_ > 0 && columns_ % kPanelWidth == 0;
}

// Loading a weight costs about as much as multiplying it with four rows.
std::size_t TiledMatmul::tile_cost() const {
  const Tile tile = tiling_[0];
  return (k_size_ + 1) * tile.columns * DivideUp(tile.rows, 4);
}

void TiledMatmul::AddTo(Kernel& kernel) const {
  AddForEach(kernel, tiling_.size(), tile_cost(), *this);
}

void TiledMatmul::operator()(Frame frame, std::size_t index) const {
  const Tile tile = tiling_[index];
  std::byte* out = frame[out_] + loops_.batch.OffsetsOf(tile.matrix)[2] +
                   Signed(tile.row) * loops_.rows.strides[2] +
                   Signed(tile.column) * out_column_stride_;
  // Sums that are revisited stay in the cache better when contiguous.
  const bool in_one_go = !std::visit(
      [&](const auto& product) { return product.revisits_sums(tile.rows); },
      product_);
  if (in_one_go && is_out_float_rows_ && tile.columns % kPanelWidth == 0) {
    return Compute(frame, tile, reinterpret_cast<float*>(out),
                   loops_.rows.strides[2] / kFloatSize);
  }
  alignas(kAlignment) float sums[kTileSize];
  Compute(frame, tile, sums, Signed(tiling_.width()));
  store_(out, sums, tile.rows, tile.columns);
}

const float* TiledMatmul::ReadBias(Frame frame, std::size_t first,
                                   std::size_t count, float* buffer) const {
  if (!bias_) return nullptr;
  const float* bias = bias_reader_.Read(frame[*bias_], first, count, buffer);
  if (count % kPanelWidth == 0) return bias;
  std::memmove(buffer, bias, count * sizeof(float));
  std::fill(buffer + count, buffer + kTileColumns, 0.0F);
  return buffer;
}

void TiledMatmul::Compute(Frame frame, const Tile& tile, float* sums,
                          std::ptrdiff_t stride, Finish finish) const {
  const auto offsets = loops_.batch.OffsetsOf(tile.matrix);
  const std::ptrdiff_t a_stride = loops_.rows.strides[0];
  TileWork work{.a = k_size_ == 0
                         ? nullptr
                         : frame[a_] + offsets[0] + Signed(tile.row) * a_stride,
                .a_row_stride = a_stride,
                .b_offset = offsets[1],
                .row = tile.row,
                .rows = tile.rows,
                .sums_row_stride = stride,
                .scale = alpha_,
                .finish = finish};
  const std::size_t first_bias =
      tile.matrix < matrices_per_bias_
          ? 0
          : tile.matrix / matrices_per_bias_ * columns_;
  for (std::size_t done = 0; done < tile.columns; done += kTileColumns) {
    float bias[kTileColumns];
    work.column = tile.column + done;
    work.columns = std::min(kTileColumns, tile.columns - done);
    work.sums = sums + done;
    if (finish.residual != nullptr)
      work.finish.residual = finish.residual + done;
    work.bias = ReadBias(frame, first_bias + work.column, work.columns, bias);
    std::visit([&](const auto& product) { product.Compute(frame, work); },
               product_);
  }
}

}  // namespace infini::ops::cpu
