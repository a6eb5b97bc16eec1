#include "eager/cpu/matmul/integer_product.h"

#include "eager/core/allocation.h"
#include "eager/core/overlap.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/runs.h"

namespace infini::ops::cpu {

Tensor Int8Activations::Prepare(const Operand& a, Kernel& kernel) {
  if (source_ && source_->storage() == a->storage() &&
      source_->dtype() == a->dtype() && IsSameView(*source_, *a))
    return *quantized_;
  const std::size_t width = a->size(-1);
  Shape shape(a->shape());
  shape.back() = width / kRunSize * sizeof(Int8Run);
  source_.emplace(*a);
  quantized_.emplace(kernel.Scratch(shape, DataType::kUInt8, a->device()));

  const auto rows = LoopNest<1>::Over(a->shape(), {&*a}, a->ndim() - 1);
  AddForEach(kernel, rows.size(), 2 * width,
             [=, from = a.address(), to = Operand(*quantized_).address(),
              reader = RunReader(a),
              quantize = FindQuantizeRoutine()](Frame frame, std::size_t row) {
               const std::byte* values = frame[from] + rows.OffsetsOf(row)[0];
               auto* runs = reinterpret_cast<Int8Run*>(frame[to]) +
                            row * width / kRunSize;
               alignas(kAlignment) float buffer[kRunLength];
               ForEachPiece(width, [&](std::size_t begin, std::size_t count) {
                 quantize(runs + begin / kRunSize,
                          reader.Read(values, begin, count, buffer),
                          count / kRunSize);
               });
             });
  return *quantized_;
}

bool IntegerProduct::Takes(const Tensor& b) {
  return IsQuantized(b) && b.ndim() == 2 && IsAllRows(b.T());
}

IntegerProduct::IntegerProduct(const Operand& b)
    : b_(b.address()),
      matrix_(PackingOf(*b)),
      runs_(b->size(0) / kRunSize),
      multiply_(FindQuantizedMatmulRoutine(FormatOf(*b))),
      affine_(FindRowRoutines().affine) {}

void IntegerProduct::Compute(Frame frame, const TileWork& tile) const {
  QuantizedMatmul matmul = {.a = reinterpret_cast<const Int8Run*>(tile.a),
                            .panel_count = DivideUp(tile.columns, kPanelWidth),
                            .rows = tile.rows,
                            .runs = runs_,
                            .sums = tile.sums,
                            .sums_row_stride = tile.sums_row_stride};
  for (std::size_t i = 0; i < matmul.panel_count; ++i) {
    matmul.panels[i] = reinterpret_cast<const std::uint8_t*>(frame[b_]) +
                       matrix_.OffsetOf(tile.column / kPanelWidth + i);
  }
  multiply_(matmul);
  if (tile.scale == 1 && tile.bias == nullptr) return;
  float* sums = tile.sums;
  for (std::size_t row = 0; row < tile.rows;
       ++row, sums += tile.sums_row_stride)
    affine_(sums, sums, tile.columns, 0, tile.scale, nullptr, tile.bias);
}

}  // namespace infini::ops::cpu
