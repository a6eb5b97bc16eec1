#ifndef EAGER_GPU_MATMUL_BLAS_H_
#define EAGER_GPU_MATMUL_BLAS_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "eager/ops/matmul.h"

namespace infini::ops::gpu {

// A GEMM on the vendor's BLAS library, with algorithm and workspace fixed.
class BlasMatmul {
 public:
  static bool IsAvailable();

  // Nothing if the dtypes differ, or the library does not support the layout.
  static std::optional<BlasMatmul> Prepare(const MatmulProblem& matmul,
                                           const MatmulLoops& loops,
                                           Kernel& kernel);

  // Does nothing, and returns false, if a pointer is less aligned than the
  // algorithm assumes, or the library rejects the algorithm that it chose.
  bool TryEnqueue(Frame frame) const;

 private:
  // As the library sees it: column-major. Strides count elements.
  struct Matrix {
    Address address;
    bool transposed;
    std::uint64_t rows;
    std::uint64_t columns;
    std::int64_t column_stride;
    std::int64_t batch_stride;
  };
  class Descriptors;

  static std::optional<Matrix> Describe(const Operand& operand,
                                        std::size_t rows,
                                        std::ptrdiff_t row_stride,
                                        std::size_t columns,
                                        std::ptrdiff_t column_stride,
                                        std::ptrdiff_t batch_stride);

  void* handle_ = nullptr;
  DataType dtype_{};
  std::int32_t batch_ = 1;
  float alpha_ = 1;
  // A row-major matrix is its column-major transpose, so the library computes
  // out' = b' a'. These are b', a' and out'.
  Matrix matrices_[3]{};
  std::optional<Address> bias_;
  std::uint64_t algorithm_[8]{};  // The bytes of the library's own type.
  Address workspace_;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_BLAS_H_
