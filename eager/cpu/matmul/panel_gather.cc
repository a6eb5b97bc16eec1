#include "eager/cpu/matmul/panel_gather.h"

#include <algorithm>
#include <cstdlib>

#include "eager/cpu/loops.h"

namespace infini::ops::cpu {
namespace {

// The cache lines of this many rows stay in the cache from one panel to the
// next.
constexpr std::size_t kCopyK = 128;

}  // namespace

PanelGather::PanelGather(const Matrix& matrix, DataType dtype)
    : rows_(matrix.rows),
      columns_(matrix.columns),
      element_size_(static_cast<std::ptrdiff_t>(rt::kDataTypeToSize.at(dtype))),
      routines_(&FindMatmulRoutines(dtype)),
      widen_(FindConvertRoutine(DataType::kFloat32, dtype)) {}

void PanelGather::operator()(float* panel, const std::byte* corner,
                             std::size_t k_size, std::size_t columns) const {
  if (columns < kPanelWidth) {
    std::fill_n(panel, k_size * kPanelWidth, 0.0F);
  } else if (columns_.stride == element_size_) {
    return routines_->copy_panel(panel, corner, rows_.stride / element_size_,
                                 k_size);
  } else if (rows_.stride == element_size_) {
    // Read across its own panels, a packed matrix has runs of their width.
    const std::size_t run = rows_.even() ? k_size : kPanelWidth;
    for (std::size_t k = 0; k < k_size; k += run) {
      routines_->transpose_panel(
          panel + k * kPanelWidth, corner + rows_.OffsetOf(k),
          columns_.stride / element_size_, std::min(run, k_size - k));
    }
    return;
  }

  // One element at a time, along whichever axis is cheaper to read.
  if (!rows_.even() || std::abs(columns_.stride) <= std::abs(rows_.stride)) {
    for (std::size_t k = 0; k < k_size; ++k) {
      widen_(panel + k * kPanelWidth, sizeof(float), corner + rows_.OffsetOf(k),
             columns_.stride, columns);
    }
  } else {
    for (std::size_t column = 0; column < columns; ++column) {
      widen_(panel + column, kPanelWidth * sizeof(float),
             corner + columns_.OffsetOf(column), rows_.stride, k_size);
    }
  }
}

Matrix PreparePanelCopy(const Operand& b, Kernel& kernel) {
  const std::size_t k_size = b->size(-2);
  const std::size_t columns = b->size(-1);
  const Tensor panels =
      kernel.Scratch(Shape{DivideUp(columns, kPanelWidth), k_size, kPanelWidth},
                     DataType::kFloat32, b->device());
  const Matrix from(b);
  const Matrix to(Operand(panels).address(),
                  MatrixAxis::Even(ByteStride(panels, 1)),
                  {sizeof(float), ByteStride(panels, 0)});
  AddForEach(
      kernel, DivideUp(columns, kTileColumns), k_size * kTileColumns,
      [=, gather = PanelGather(from, b->dtype())](Frame frame,
                                                  std::size_t strip) {
        const std::size_t end = std::min(columns, (strip + 1) * kTileColumns);
        for (std::size_t k = 0; k < k_size; k += kCopyK) {
          for (std::size_t column = strip * kTileColumns; column < end;
               column += kPanelWidth) {
            gather(reinterpret_cast<float*>(frame[to.At(k, column)]),
                   frame[from.At(k, column)], std::min(kCopyK, k_size - k),
                   std::min(kPanelWidth, end - column));
          }
        }
      });
  return to;
}

}  // namespace infini::ops::cpu
