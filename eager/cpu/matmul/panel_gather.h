// Packs a GEMM's B matrix, of any layout, into panels.
#ifndef EAGER_CPU_MATMUL_PANEL_GATHER_H_
#define EAGER_CPU_MATMUL_PANEL_GATHER_H_

#include <cstddef>

#include "eager/cpu/matmul/packed_matrix.h"

namespace infini::ops::cpu {

class PanelGather {
 public:
  PanelGather(const Matrix& matrix, DataType dtype);

  // Fills panel[k_size, kPanelWidth] from the block that starts at `corner`,
  // with zeros beyond `columns`. A packed matrix's corner starts a panel.
  void operator()(float* panel, const std::byte* corner, std::size_t k_size,
                  std::size_t columns) const;

 private:
  MatrixAxis rows_;
  MatrixAxis columns_;
  std::ptrdiff_t element_size_;
  const MatmulRoutines* routines_;
  ConvertRoutine widen_;
};

// Copies the first matrix of `b` to the workspace as float32 panels.
Matrix PreparePanelCopy(const Operand& b, Kernel& kernel);

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_MATMUL_PANEL_GATHER_H_
