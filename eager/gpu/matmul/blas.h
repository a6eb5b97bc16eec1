// GEMMs on the vendor's BLAS library.
#ifndef EAGER_GPU_MATMUL_BLAS_H_
#define EAGER_GPU_MATMUL_BLAS_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "eager/core/kernel.h"
#include "infini/rt/fallbacks.h"

namespace infini::ops::gpu {

inline constexpr char kBlasName[] = "cuBLASLt";

// Counts a use of the portable kernel. Returns false.
inline bool FallBackFromBlas(const char* reason) {
  rt::NoteFallback(kBlasName, reason);
  return false;
}

// A row-major matrix, or the transpose of one. Strides count elements.
struct BlasMatrix {
  // What the fastest algorithms need.
  static constexpr std::uint32_t kMaxAlignment = 16;

  // Nothing, if the library has no such layout. These strides count bytes.
  static std::optional<BlasMatrix> Of(DataType dtype, std::size_t rows,
                                      std::ptrdiff_t row_stride,
                                      std::size_t columns,
                                      std::ptrdiff_t column_stride,
                                      std::ptrdiff_t batch_stride) {
    const std::ptrdiff_t size = dtype == DataType::kFloat32 ? 4 : 2;
    const bool transposed = column_stride != size && columns > 1;
    if (transposed) {
      std::swap(rows, columns);
      std::swap(row_stride, column_stride);
    }
    const auto width = static_cast<std::int64_t>(columns);
    const std::int64_t pitch = rows > 1 ? row_stride / size : width;
    constexpr std::int64_t kLargest = std::numeric_limits<std::int32_t>::max();
    if ((column_stride != size && columns > 1) || pitch < width ||
        pitch > kLargest || rows > kLargest || batch_stride < 0)
      return std::nullopt;
    const std::int64_t strides = kMaxAlignment | pitch * size | batch_stride;
    return BlasMatrix{dtype,
                      transposed,
                      rows,
                      columns,
                      pitch,
                      batch_stride / size,
                      static_cast<std::uint32_t>(strides & -strides)};
  }

  auto operator<=>(const BlasMatrix&) const = default;

  DataType dtype;
  bool transposed;
  std::uint64_t rows;  // As it is stored.
  std::uint64_t columns;
  std::int64_t pitch;
  std::int64_t batch_stride;
  std::uint32_t alignment;  // That of each row, given a pointer that has it.
};

// out = alpha * a @ b + bias. `a` and `b` have one dtype. `out` and the bias
// have that too, or are float32.
struct BlasProblem {
  auto operator<=>(const BlasProblem&) const = default;

  BlasMatrix a;
  BlasMatrix b;
  BlasMatrix out;
  std::int32_t batch = 1;
  bool has_bias = false;
};

struct BlasAlgorithm {
  void* handle;
  std::uint64_t bytes[8];  // Of the library's own type.
  std::size_t workspace_bytes;
};

// A GEMM with its algorithm and workspace fixed. Where one of these functions
// declines, it counts the fallback.
class BlasMatmul {
 public:
  static bool IsAvailable();

  static std::optional<BlasMatmul> Prepare(const BlasProblem& problem,
                                           Device device, Kernel& kernel);

  // Does nothing, and returns false, if a pointer is less aligned than the
  // algorithm assumes, or the library rejects the algorithm that it chose.
  bool TryEnqueue(Frame frame, const void* a, const void* b, void* out,
                  const void* bias, float alpha) const;

 private:
  BlasProblem problem_{};
  BlasAlgorithm algorithm_{};
  Address workspace_;
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_BLAS_H_
