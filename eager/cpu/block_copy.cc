#include "eager/cpu/block_copy.h"

#include <cstdlib>
#include <utility>

#include "eager/ops/strided.h"

namespace infini::ops::cpu {
namespace {

// A run shorter than this does not repay its call.
constexpr std::size_t kMinRun = 4;

BlockCopy::Layout SwapIf(bool swaps, BlockCopy::Layout layout) {
  if (swaps) std::swap(layout.row_stride, layout.column_stride);
  return layout;
}

}  // namespace

BlockCopy::BlockCopy(const Layout& to, const Layout& from)
    : is_swapped_(to.row_stride != 0 &&
                  std::abs(to.row_stride) < std::abs(to.column_stride)),
      to_(SwapIf(is_swapped_, to)),
      from_(SwapIf(is_swapped_, from)),
      convert_(FindConvertRoutine(to.dtype, from.dtype)) {
  const std::ptrdiff_t size = Signed(rt::kDataTypeToSize.at(from.dtype));
  if (to.dtype == DataType::kFloat32 && rt::IsFloat(from.dtype) &&
      from.dtype != DataType::kFloat64 && to_.column_stride == sizeof(float) &&
      from_.row_stride == size && from_.column_stride != size)
    transpose_ = FindMatmulRoutines(from.dtype).transpose;
}

void BlockCopy::operator()(void* to, const void* from, std::size_t rows,
                           std::size_t columns) const {
  if (is_swapped_) std::swap(rows, columns);
  if (transposes() && columns >= kMinRun) {
    return transpose_({.to = static_cast<float*>(to),
                       .to_stride = to_.row_stride / Signed(sizeof(float)),
                       .from = from,
                       .from_stride = from_.column_stride / from_.row_stride,
                       .rows = columns,
                       .columns = rows});
  }
  const bool by_columns = columns < kMinRun && rows > columns;
  const Layout target = SwapIf(by_columns, to_);
  const Layout source = SwapIf(by_columns, from_);
  if (by_columns) std::swap(rows, columns);
  for (std::ptrdiff_t row = 0; row < Signed(rows); ++row) {
    convert_(static_cast<std::byte*>(to) + row * target.row_stride,
             target.column_stride,
             static_cast<const std::byte*>(from) + row * source.row_stride,
             source.column_stride, columns);
  }
}

}  // namespace infini::ops::cpu
