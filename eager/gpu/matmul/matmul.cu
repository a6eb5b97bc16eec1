// linear, matmul and gemm. A GEMV (one or a few rows) is bound by reading the
// weights, and has its own kernel. Others go to the vendor's BLAS, which reads
// the weights as they are stored, or else to the portable kernel. Quantised
// weights reach those two in dequantised slices.
#include "eager/gpu/matmul/matmul.h"

#include <optional>
#include <utility>

#include "eager/core/libraries.h"
#include "eager/gpu/matmul/blas.h"
#include "eager/gpu/matmul/gemv_launch.h"
#include "eager/gpu/matmul/sliced_matmul.h"
#include "eager/gpu/matmul/split_matmul.h"
#include "eager/gpu/matmul/tiled_matmul.h"
#include "eager/gpu/quantized_matrix.h"

namespace infini::ops::gpu {
namespace {

std::optional<BlasMatrix> Describe(const MatmulOperands& operands,
                                   MatmulOperands::Which which,
                                   std::size_t rows, std::size_t columns) {
  const MatmulOperands::Matrix& matrix = operands.matrices[which];
  return BlasMatrix::Of(matrix.dtype, rows, matrix.row_stride, columns,
                        matrix.column_stride,
                        operands.batch.inner().strides[which]);
}

// Returns false, having noted why, if the library cannot take it.
bool TryPrepareBlas(const MatmulProblem& matmul, const TiledMatmul& tiled,
                    Kernel& kernel) {
  constexpr std::size_t kMaxBatches = 65535;
  const MatmulOperands& operands = tiled.operands;
  const std::size_t batch = operands.batch.size();
  if (operands.batch.inner().extent != batch)
    return FallBackFromBlas("the batch axes have no single stride");
  if (batch > kMaxBatches) return FallBackFromBlas("the batch is too large");
  const auto b =
      Describe(operands, MatmulOperands::kB, operands.k_size, operands.columns);
  if (!b) return FallBackFromBlas("it cannot take the weights' strides");

  const auto a =
      Describe(operands, MatmulOperands::kA, operands.rows, operands.k_size);
  const auto out =
      Describe(operands, MatmulOperands::kOut, operands.rows, operands.columns);
  const Operand& bias = matmul.bias;
  if (!a || !out || out->transposed || a->dtype != b->dtype ||
      (bias && (bias->dtype() != out->dtype || !bias->footprint().dense)))
    return TryPrepareSplitMatmul(matmul, *b, tiled, kernel);

  const std::optional<BlasMatmul> blas = BlasMatmul::Prepare(
      {*a, *b, *out, static_cast<std::int32_t>(batch), static_cast<bool>(bias)},
      matmul.out->device(), kernel);
  if (!blas) return false;
  kernel.Add([blas = *blas, tiled, alpha = matmul.alpha, a = matmul.a.address(),
              b = matmul.b.address(), out = matmul.out.address(),
              bias = Accessor(bias)](Frame frame) {
    if (!blas.TryEnqueue(frame, frame[a], frame[b], frame[out],
                         bias ? bias.At(frame) : nullptr, alpha))
      tiled(frame);
  });
  return true;
}

}  // namespace

void Prepare(MatmulProblem&& matmul, Kernel& kernel) {
  if (matmul.out->numel() == 0) return;
  if (IsQuantized(*matmul.b) && !HasBlocksAlongK(*matmul.b)) {
    const PlainOperand values(matmul.b, kernel);
    matmul.b = values.get();
    return Prepare(std::move(matmul), kernel);
  }
  if (IsGemv(matmul)) return PrepareGemv(matmul, kernel);
  if (IsQuantized(*matmul.b)) return PrepareSlicedMatmul(matmul, kernel);
  const TiledMatmul tiled(matmul,
                          MatmulLoops(*matmul.a, *matmul.b, *matmul.out));
  const bool wants_blas = tiled.operands.k_size > 0 &&
                          BlasMatmul::IsAvailable() &&
                          LibraryScope::AllowsLibraries();
  if (wants_blas && TryPrepareBlas(matmul, tiled, kernel))
    return LibraryScope::NoteUseOf(kBlasName);
  kernel.Add(tiled);
}

void PrepareMatmul(const MatmulProblem& matmul, const Operand& out,
                   Kernel& kernel) {
  MatmulProblem redirected(MatmulArgs{matmul.a, matmul.b, out});
  redirected.bias = matmul.bias;
  redirected.alpha = matmul.alpha;
  Prepare(std::move(redirected), kernel);
}

}  // namespace infini::ops::gpu
