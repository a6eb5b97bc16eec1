#include "eager/cpu/matmul/packed_matrix.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "eager/core/allocation.h"
#include "eager/core/overlap.h"
#include "eager/core/shapes.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/matmul/huge_pages.h"
#include "infini/rt/threads.h"

namespace infini::ops::cpu {
namespace {

class PanelStorage final : public PackedStorage {
 public:
  PanelStorage(const Tensor& matrix, const std::shared_ptr<void>& memory)
      : PackedStorage(matrix, memory) {}

  std::size_t group_size() const override { return kPanelWidth; }
  void PackRows(const Tensor& rows, std::size_t first_row) override;
  Tensor PrepareUnpack(const Operand& packed, Kernel& kernel) const override;

  MatrixAxis row_axis() const {
    return {ByteStride(layout(), 1),
            MatrixAxis::Even(ByteStride(layout(), 0)).group_stride};
  }
  MatrixAxis column_axis() const {
    return MatrixAxis::Even(
        static_cast<std::ptrdiff_t>(kPanelWidth * layout().element_size()));
  }
};

std::shared_ptr<PackedStorage> AllocatePanels(const Tensor& layout) {
  const std::size_t panels = DivideUp(layout.size(0), kPanelWidth);
  const std::size_t panel_bytes =
      kPanelWidth * layout.size(1) * layout.element_size();
  auto storage = std::make_shared<PanelStorage>(
      layout, AllocateOnHugePages(panels * panel_bytes));
  auto* base = static_cast<std::byte*>(storage->base());
  std::memset(base + (panels - 1) * panel_bytes, 0, panel_bytes);
  return storage;
}

void PanelStorage::PackRows(const Tensor& rows, std::size_t first_row) {
  const std::size_t count = rows.size(0);
  const ConvertRoutine copy = FindConvertRoutine(rows.dtype(), rows.dtype());
  auto* panels = static_cast<std::byte*>(base());
  const auto* source = static_cast<const std::byte*>(rows.data());
  rt::ForEachChunk(DivideUp(count, kPanelWidth), [&](std::size_t panel) {
    for (std::size_t row = panel * kPanelWidth;
         row < std::min(count, (panel + 1) * kPanelWidth); ++row) {
      copy(panels + row_axis().OffsetOf(first_row + row), column_axis().stride,
           source + static_cast<std::ptrdiff_t>(row) * ByteStride(rows, 0),
           ByteStride(rows, 1), rows.size(1));
    }
  });
}

Tensor PanelStorage::PrepareUnpack(const Operand& packed,
                                   Kernel& kernel) const {
  const Tensor& layout = this->layout();
  const std::size_t width = layout.size(1);
  const std::size_t row_bytes = width * layout.element_size();
  // Starting at a panel keeps the alignment of any dtype that views the rows.
  const ByteRange range = packed->numel() > 0
                              ? RangeOf(*packed)
                              : ByteRange{packed->address(), packed->address()};
  const std::size_t first = range.begin / row_bytes / kPanelWidth * kPanelWidth;
  const std::size_t count =
      range.empty() ? 0 : DivideUp(range.end, row_bytes) - first;

  const Tensor rows =
      kernel.Scratch(Shape{count, width}, layout.dtype(), layout.device());
  AddForEach(kernel, count, width,
             [=, to = Operand(rows).address(), from = Address{packed.slot()},
              row_axis = row_axis(), stride = column_axis().stride,
              copy = FindConvertRoutine(layout.dtype(), layout.dtype())](
                 Frame frame, std::size_t row) {
               copy(frame[to] + row * row_bytes, row_axis.stride,
                    frame[from] + row_axis.OffsetOf(first + row), stride,
                    width);
             });
  return {OffsetAsData(rows.address() + packed->address() - first * row_bytes),
          packed->shape(),
          packed->dtype(),
          packed->device(),
          packed->strides(),
          rows.storage()};
}

}  // namespace

Packer FindPacker(const Tensor& layout) {
  // Under one panel, the padding would outweigh the data.
  const bool gains = layout.ndim() == 2 && layout.size(0) >= kPanelWidth &&
                     layout.size(1) > 0 &&
                     ComputeType(layout.dtype()) == DataType::kFloat32;
  return gains ? &AllocatePanels : nullptr;
}

Matrix::Matrix(const Operand& operand)
    : address(operand.address()),
      rows(MatrixAxis::Even(ByteStride(*operand, -2))),
      columns(MatrixAxis::Even(ByteStride(*operand, -1))) {
  if (!IsPacked(*operand)) return;
  const auto& storage = static_cast<const PanelStorage&>(PackingOf(*operand));
  rows = storage.row_axis();
  columns = storage.column_axis();
  if (!IsSameView(*operand, storage.layout())) std::swap(rows, columns);
}

Matrix PrepareRowSource(const Operand& operand, Kernel& kernel) {
  const Matrix matrix(operand);
  return matrix.columns.even()
             ? matrix
             : Matrix(
                   Operand(PackingOf(*operand).PrepareUnpack(operand, kernel)));
}

}  // namespace infini::ops::cpu
