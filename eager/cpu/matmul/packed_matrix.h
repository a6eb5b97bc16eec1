// Packed weights: constant matrices in GEMM panel layout, on huge pages.
//
// A matrix [N, K] is cut into panels of kPanelWidth rows, the last one padded
// with zeros, and each panel is stored as [K, kPanelWidth]. A matmul then
// streams through it with no horizontal sums, for one input row or many.
#ifndef EAGER_CPU_MATMUL_PACKED_MATRIX_H_
#define EAGER_CPU_MATMUL_PACKED_MATRIX_H_

#include <cstddef>

#include "eager/core/packing.h"
#include "eager/cpu/simd/routines.h"

namespace infini::ops::cpu {

// One axis of a plain or a packed matrix. Strides count bytes.
struct MatrixAxis {
  std::ptrdiff_t stride;        // Within a group of kPanelWidth.
  std::ptrdiff_t group_stride;  // From one group to the next.

  static MatrixAxis Even(std::ptrdiff_t stride) {
    return {stride, stride * static_cast<std::ptrdiff_t>(kPanelWidth)};
  }
  bool even() const { return group_stride == Even(stride).group_stride; }
  std::ptrdiff_t OffsetOf(std::size_t index) const {
    return static_cast<std::ptrdiff_t>(index / kPanelWidth) * group_stride +
           static_cast<std::ptrdiff_t>(index % kPanelWidth) * stride;
  }
};

// The last two axes of a row-major tensor, or a whole packed matrix of floats.
struct Matrix {
  explicit Matrix(const Operand& operand);
  Matrix(Address address, MatrixAxis rows, MatrixAxis columns)
      : address(address), rows(rows), columns(columns) {}

  Address At(std::size_t row, std::size_t column) const {
    return address + (rows.OffsetOf(row) + columns.OffsetOf(column));
  }

  Address address;
  MatrixAxis rows;
  MatrixAxis columns;
};

// As Matrix, for kernels that gather rows: their elements are evenly spaced.
Matrix PrepareRowSource(const Operand& operand, Kernel& kernel);

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_MATMUL_PACKED_MATRIX_H_
