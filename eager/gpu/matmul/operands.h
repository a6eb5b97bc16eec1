#ifndef EAGER_GPU_MATMUL_OPERANDS_H_
#define EAGER_GPU_MATMUL_OPERANDS_H_

#include <cstddef>

#include "eager/core/accessor.h"
#include "eager/gpu/packs.h"
#include "eager/ops/matmul.h"

namespace infini::ops::gpu {

using MatmulSlots = OwnSlots<4>;

// What a kernel knows of a matmul.
struct MatmulOperands {
  struct Matrix {
    const std::byte* data;
    std::ptrdiff_t row_stride;
    std::ptrdiff_t column_stride;
    DataType dtype;

    INFINI_DEVICE std::byte* At(std::size_t row, std::size_t column) const {
      return const_cast<std::byte*>(data) +
             static_cast<std::ptrdiff_t>(row) * row_stride +
             static_cast<std::ptrdiff_t>(column) * column_stride;
    }
  };

  enum Which { kA, kB, kOut };

  MatmulOperands(const MatmulProblem& matmul, const MatmulLoops& loops,
                 MatmulSlots& slots)
      : addresses{slots.Take(matmul.a).address(),
                  slots.Take(matmul.b).address(),
                  slots.Take(matmul.out).address()},
        matrices{{nullptr, loops.rows.strides[kA], ByteStride(*matmul.a, -1),
                  matmul.a->dtype()},
                 {nullptr, ByteStride(*matmul.b, -2), ByteStride(*matmul.b, -1),
                  matmul.b->dtype()},
                 {nullptr, loops.rows.strides[kOut],
                  ByteStride(*matmul.out, -1), matmul.out->dtype()}},
        bias(slots.Take(matmul.bias)),
        alpha(matmul.alpha),
        rows(loops.rows.extent),
        columns(matmul.out->size(-1)),
        k_size(matmul.a->size(-1)),
        batch(loops.batch) {}

  INFINI_DEVICE Matrix MatrixOf(Frame frame, std::size_t batch_index,
                                Which which) const {
    Matrix matrix = matrices[which];
    matrix.data = frame[addresses[which]] + batch.OffsetsOf(batch_index)[which];
    return matrix;
  }

  INFINI_DEVICE void Finish(Frame frame, const Matrix& out, std::size_t row,
                            std::size_t column, float sum) const {
    if (row >= rows || column >= columns) return;
    const float term =
        bias ? LoadElement(bias.At(frame, column), bias.dtype()) : 0;
    StoreElement(out.At(row, column), out.dtype, alpha * sum + term);
  }

  Address addresses[3];
  Matrix matrices[3];
  Accessor bias;
  float alpha;
  std::size_t rows;
  std::size_t columns;
  std::size_t k_size;
  LoopNest<3> batch;
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_OPERANDS_H_
