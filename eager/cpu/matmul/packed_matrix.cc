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
      : PackedStorage(matrix, WeightFormat::kPlain, memory) {}

  std::size_t group_size() const override { return kPanelWidth; }
  void PackRows(const Tensor& rows, std::size_t first_row) override;
  void UnpackRows(const Tensor& rows, std::size_t first_row) const override;
  void PrepareRowCopy(Address from, std::size_t first_row, const Tensor& rows,
                      Kernel& kernel) const override;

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

void PanelStorage::UnpackRows(const Tensor& rows, std::size_t first_row) const {
  const ConvertRoutine copy = FindConvertRoutine(rows.dtype(), rows.dtype());
  const auto* panels = static_cast<const std::byte*>(base());
  auto* target = static_cast<std::byte*>(const_cast<void*>(rows.data()));
  for (std::size_t row = 0; row < rows.size(0); ++row) {
    copy(target + static_cast<std::ptrdiff_t>(row) * ByteStride(rows, 0),
         ByteStride(rows, 1), panels + row_axis().OffsetOf(first_row + row),
         column_axis().stride, rows.size(1));
  }
}

void PanelStorage::PrepareRowCopy(Address from, std::size_t first_row,
                                  const Tensor& rows, Kernel& kernel) const {
  const std::size_t width = rows.size(1);
  AddForEach(
      kernel, rows.size(0), width,
      [=, to = Operand(rows).address(), row_bytes = width * rows.element_size(),
       row_axis = row_axis(), stride = column_axis().stride,
       copy = FindConvertRoutine(rows.dtype(), rows.dtype())](Frame frame,
                                                              std::size_t row) {
        copy(frame[to] + row * row_bytes, row_axis.stride,
             frame[from] + row_axis.OffsetOf(first_row + row), stride, width);
      });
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
  if (!IsQuantized(*operand) && Matrix(operand).columns.even())
    return Matrix(operand);
  return Matrix(Operand(PackingOf(*operand).PrepareUnpack(operand, kernel)));
}

}  // namespace infini::ops::cpu
