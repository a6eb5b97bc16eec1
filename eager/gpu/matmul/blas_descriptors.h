// A BlasProblem in the library's own terms.
#ifndef EAGER_GPU_MATMUL_BLAS_DESCRIPTORS_H_
#define EAGER_GPU_MATMUL_BLAS_DESCRIPTORS_H_

#include <stdexcept>
#include <string>

#include "eager/gpu/matmul/blas.h"
#include "vendor_blas.h"

namespace infini::ops::gpu {

template <typename Status>
void RequireBlas(Status status) {
  if (status != kBlasSuccess)
    throw std::runtime_error("the GPU's matrix library failed with status " +
                             std::to_string(static_cast<int>(status)));
}

template <typename Setter, typename Object, typename Attribute, typename Value>
void SetBlasAttribute(Setter setter, Object* object, Attribute attribute,
                      const Value& value) {
  RequireBlas(setter(object, attribute, &value, sizeof(Value)));
}

// Built on the stack at each use, so that a launch allocates and shares
// nothing. A row-major matrix is its column-major transpose, so the library
// computes out' = b' a': its A is `b`, and its B is `a`.
struct BlasDescriptors {
  BlasDescriptors(const BlasProblem& problem, const void* bias) {
    RequireBlas(INFINI_BLAS(MatmulDescInit)(&operation, kBlasFloat32Sums,
                                            kBlasFloat32));
    const auto set = [&](auto attribute, const auto& value) {
      SetBlasAttribute(INFINI_BLAS(MatmulDescSetAttribute), &operation,
                       attribute, value);
    };
    set(INFINI_BLAS_ENUM(MATMUL_DESC_TRANSA),
        problem.b.transposed ? kBlasTransposed : kBlasPlain);
    set(INFINI_BLAS_ENUM(MATMUL_DESC_TRANSB),
        problem.a.transposed ? kBlasTransposed : kBlasPlain);
    if (problem.has_bias) {
      set(INFINI_BLAS_ENUM(MATMUL_DESC_EPILOGUE),
          INFINI_BLAS_ENUM(EPILOGUE_BIAS));
      set(INFINI_BLAS_ENUM(MATMUL_DESC_BIAS_POINTER), bias);
    }
    Describe(problem.a, problem.batch, &a);
    Describe(problem.b, problem.batch, &b);
    Describe(problem.out, problem.batch, &out);
  }

  static void Describe(const BlasMatrix& matrix, std::int32_t batch,
                       INFINI_BLAS(MatrixLayoutOpaque_t) * layout) {
    const auto type = matrix.dtype == DataType::kFloat16    ? kBlasFloat16
                      : matrix.dtype == DataType::kBFloat16 ? kBlasBFloat16
                                                            : kBlasFloat32;
    RequireBlas(INFINI_BLAS(MatrixLayoutInit)(layout, type, matrix.columns,
                                              matrix.rows, matrix.pitch));
    if (batch == 1) return;
    SetBlasAttribute(INFINI_BLAS(MatrixLayoutSetAttribute), layout,
                     INFINI_BLAS_ENUM(MATRIX_LAYOUT_BATCH_COUNT), batch);
    SetBlasAttribute(INFINI_BLAS(MatrixLayoutSetAttribute), layout,
                     INFINI_BLAS_ENUM(MATRIX_LAYOUT_STRIDED_BATCH_OFFSET),
                     matrix.batch_stride);
  }

  INFINI_BLAS(MatmulDescOpaque_t) operation{};
  INFINI_BLAS(MatrixLayoutOpaque_t) a{};
  INFINI_BLAS(MatrixLayoutOpaque_t) b{};
  INFINI_BLAS(MatrixLayoutOpaque_t) out{};
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_BLAS_DESCRIPTORS_H_
