#include "eager/cpu/matmul/packed_matrix.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "eager/core/allocation.h"
#include "eager/cpu/matmul/huge_pages.h"
#include "eager/cpu/loops.h"
#include "eager/core/overlap.h"
#include "eager/core/shapes.h"
#include "infini/rt/threads.h"

namespace infini::ops::cpu {
namespace {

// Its views are those of a row-major [rows, columns] at offset 0.
class PackedStorage final : public Storage {
 public:
  PackedStorage(const Tensor& matrix, const std::shared_ptr<void>& memory)
      : Storage(Kind::kPackedConstant, memory.get(),
                matrix.numel() * matrix.element_size(), memory),
        layout_(nullptr, matrix.shape(), matrix.dtype()) {}

  const Tensor& layout() const { return layout_; }

  MatrixAxis row_axis() const {
    return {ByteStride(layout_, 1),
            MatrixAxis::Even(ByteStride(layout_, 0)).group_stride};
  }
  MatrixAxis column_axis() const {
    return MatrixAxis::Even(
        static_cast<std::ptrdiff_t>(kPanelWidth * layout_.element_size()));
  }

 private:
  Tensor layout_;
};

const PackedStorage& PackingOf(const Tensor& tensor) {
  return static_cast<const PackedStorage&>(*tensor.storage());
}

}  // namespace

bool IsWholePacked(const Tensor& tensor) {
  const Tensor& layout = PackingOf(tensor).layout();
  return tensor.dtype() == layout.dtype() &&
         (IsSameView(tensor, layout) || IsSameView(tensor, layout.T()));
}

bool IsWorthPacking(const Tensor& tensor) {
  // Under one panel, the padding would outweigh the data.
  return tensor.device().type() == Device::Type::kCpu && tensor.ndim() == 2 &&
         tensor.size(0) >= kPanelWidth && tensor.size(1) > 0 &&
         ComputeType(tensor.dtype()) == DataType::kFloat32;
}

std::shared_ptr<Storage> Pack(const Tensor& matrix) {
  std::shared_ptr<Storage> packed = AllocatePacked(matrix);
  PackRows(matrix, 0, *packed);
  return packed;
}

std::shared_ptr<Storage> AllocatePacked(const Tensor& layout) {
  const std::size_t panels = DivideUp(layout.size(0), kPanelWidth);
  const std::size_t panel_bytes =
      kPanelWidth * layout.size(1) * layout.element_size();
  auto storage = std::make_shared<PackedStorage>(
      layout, AllocateOnHugePages(panels * panel_bytes));
  auto* base = static_cast<std::byte*>(storage->base());
  std::memset(base + (panels - 1) * panel_bytes, 0, panel_bytes);
  return storage;
}

void PackRows(const Tensor& rows, std::size_t first_row, Storage& packed) {
  const auto& storage = static_cast<const PackedStorage&>(packed);
  const std::size_t count = rows.size(0);
  const ConvertRoutine copy = FindConvertRoutine(rows.dtype(), rows.dtype());
  auto* base = static_cast<std::byte*>(storage.base());
  const auto* source = static_cast<const std::byte*>(rows.data());
  rt::ForEachChunk(DivideUp(count, kPanelWidth), [&](std::size_t panel) {
    for (std::size_t row = panel * kPanelWidth;
         row < std::min(count, (panel + 1) * kPanelWidth); ++row) {
      copy(base + storage.row_axis().OffsetOf(first_row + row),
           storage.column_axis().stride,
           source + static_cast<std::ptrdiff_t>(row) * ByteStride(rows, 0),
           ByteStride(rows, 1), rows.size(1));
    }
  });
}

const Tensor& LayoutOfPacked(const Storage& packed) {
  return static_cast<const PackedStorage&>(packed).layout();
}

Tensor PrepareUnpack(const Operand& packed, Kernel& kernel) {
  const PackedStorage& storage = PackingOf(*packed);
  const Tensor& layout = storage.layout();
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
  AddForEach(
      kernel, count, width,
      [=, to = Operand(rows).address(), from = Address{packed.slot()},
       row_axis = storage.row_axis(), stride = storage.column_axis().stride,
       copy = FindConvertRoutine(layout.dtype(), layout.dtype())](
          Frame frame, std::size_t row) {
        copy(frame[to] + row * row_bytes, row_axis.stride,
             frame[from] + row_axis.OffsetOf(first + row), stride, width);
      });
  return {OffsetAsData(rows.address() + packed->address() - first * row_bytes),
          packed->shape(),
          packed->dtype(),
          packed->device(),
          packed->strides(),
          rows.storage()};
}

Matrix::Matrix(const Operand& operand)
    : address(operand.address()),
      rows(MatrixAxis::Even(ByteStride(*operand, -2))),
      columns(MatrixAxis::Even(ByteStride(*operand, -1))) {
  if (!IsPacked(*operand)) return;
  const PackedStorage& storage = PackingOf(*operand);
  rows = storage.row_axis();
  columns = storage.column_axis();
  if (!IsSameView(*operand, storage.layout())) std::swap(rows, columns);
}

Matrix PrepareRowSource(const Operand& operand, Kernel& kernel) {
  const Matrix matrix(operand);
  return matrix.columns.even()
             ? matrix
             : Matrix(Operand(PrepareUnpack(operand, kernel)));
}

}  // namespace infini::ops::cpu
