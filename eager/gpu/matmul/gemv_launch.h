// Which matmuls are GEMVs, and how they are spread over a grid.
#ifndef EAGER_GPU_MATMUL_GEMV_LAUNCH_H_
#define EAGER_GPU_MATMUL_GEMV_LAUNCH_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "eager/gpu/quantized_matrix.h"
#include "eager/ops/matmul.h"

namespace infini::ops::gpu {

inline constexpr unsigned kMaxRowsPerWarp = 4;
inline constexpr std::size_t kMaxGemvRows = 8;

template <typename Visitor>
void VisitFloat(DataType dtype, const Visitor& visit) {
  if (dtype == DataType::kFloat16) return visit(Float16{});
  if (dtype == DataType::kBFloat16) return visit(BFloat16{});
  visit(float{});
}

// Calls `visit` with what a run of these weights holds: floats, or CodeGroups.
template <typename Visitor>
void VisitWeight(const Tensor& weight, const Visitor& visit) {
  if (IsQuantized(weight)) return VisitGroup(weight, visit);
  VisitFloat(weight.dtype(), visit);
}

// Whether it is bound by reading its weights, and they are [N, K].
bool IsGemv(const MatmulProblem& matmul);

// The arguments of GemvWarp, and its grid.
class GemvShape {
 public:
  explicit GemvShape(const MatmulProblem& matmul);

  // A knob of `Tuned`, for these sizes.
  unsigned Choose(std::string_view knob,
                  std::initializer_list<int> choices) const;
  // A block's, if all that it does is multiply.
  unsigned Threads() const;
  // For one matrix of a batch. With no more than `most` across the columns, a
  // warp may have several tiles.
  std::size_t Blocks(unsigned threads, std::size_t most = SIZE_MAX) const;

  std::size_t rows;
  std::size_t columns;
  std::size_t k_size;
  unsigned rows_per_warp;
  // Two columns share each load of the rows, and still leave a narrow matrix
  // enough warps. These are the eager kernel's; a generated one may choose.
  static constexpr unsigned kColumnsPerWarp = 2;
  // Several rows need registers for their own loads.
  static constexpr unsigned LoadsFor(unsigned rows) {
    return rows == 1 ? 8 : 4;
  }
  unsigned columns_per_warp = kColumnsPerWarp;

 private:
  std::size_t weight_size_;
};

// If `b` is quantised, it has its blocks along K.
void PrepareGemv(const MatmulProblem& matmul, Kernel& kernel);

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_GEMV_LAUNCH_H_
