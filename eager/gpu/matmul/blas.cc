#include "eager/gpu/matmul/blas.h"

#include <cstring>

#include "eager/core/allocation.h"
#include "eager/core/call.h"
#include "eager/core/shapes.h"
#include "eager/gpu/matmul/blas_algorithms.h"
#include "eager/gpu/matmul/blas_descriptors.h"
#include "runtime/gpu/kernel_sink.h"
#include "runtime/gpu/vendor.h"

namespace infini::ops::gpu {
namespace {

constexpr std::size_t kWorkspaceAlignment = 256;

bool IsAligned(const void* pointer, const BlasMatrix& matrix) {
  return reinterpret_cast<std::uintptr_t>(pointer) % matrix.alignment == 0;
}

}  // namespace

bool BlasMatmul::IsAvailable() { return HasBlas(); }

std::optional<BlasMatmul> BlasMatmul::Prepare(const BlasProblem& problem,
                                              Device device, Kernel& kernel) {
  const std::optional<BlasAlgorithm> algorithm = FindBlasAlgorithm(problem);
  if (!algorithm) return std::nullopt;
  BlasMatmul blas;
  blas.problem_ = problem;
  blas.algorithm_ = *algorithm;
  if (algorithm->workspace_bytes > 0) {
    const Shape shape{algorithm->workspace_bytes + kWorkspaceAlignment};
    blas.workspace_ =
        Operand(kernel.Scratch(shape, DataType::kUInt8, device)).address();
  }
  return blas;
}

bool BlasMatmul::TryEnqueue(Frame frame, const void* a, const void* b,
                            void* out, const void* bias, float alpha) const {
  rt::gpu::MayCallLibrary();
  if (!IsAligned(a, problem_.a) || !IsAligned(b, problem_.b) ||
      !IsAligned(out, problem_.out) || !IsAligned(bias, problem_.out))
    return FallBackFromBlas("a pointer is misaligned");
  void* workspace =
      algorithm_.workspace_bytes > 0
          ? OffsetAsData(
                AlignUp(reinterpret_cast<std::uintptr_t>(frame[workspace_]),
                        kWorkspaceAlignment))
          : nullptr;
  BlasDescriptors described(problem_, bias);
  const float beta = 0;
  INFINI_BLAS(MatmulAlgo_t) algorithm{};
  std::memcpy(&algorithm, algorithm_.bytes, sizeof(algorithm));
  // An algorithm's first run loads its kernels, and may allocate for them. The
  // matmul itself is still captured.
  const rt::gpu::OutsideCapture scope;
  const auto status = INFINI_BLAS(Matmul)(
      static_cast<INFINI_BLAS(Handle_t)>(algorithm_.handle),
      &described.operation, &alpha, b, &described.b, a, &described.a, &beta,
      out, &described.out, out, &described.out, &algorithm, workspace,
      algorithm_.workspace_bytes, rt::gpu::Native(frame.queue->stream));
  if (status == kBlasNotSupported)
    return FallBackFromBlas("it rejected the algorithm that it had chosen");
  RequireBlas(status);
  return true;
}

}  // namespace infini::ops::gpu
