#include "eager/gpu/matmul/blas.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>

#include "eager/core/allocation.h"
#include "runtime/gpu/kernel_sink.h"
#include "runtime/gpu/vendor.h"
#include "vendor_blas.h"

namespace infini::ops::gpu {
namespace {

// What the fastest algorithms need of their operands and their workspace.
constexpr std::uint32_t kOperandAlignment = 16;
constexpr std::size_t kWorkspaceAlignment = 256;
constexpr std::uint64_t kMaxWorkspace = std::uint64_t{32} << 20;

template <typename Status>
void Require(Status status) {
  if (status != kBlasSuccess)
    throw std::runtime_error("the GPU's matrix library failed with status " +
                             std::to_string(static_cast<int>(status)));
}

// One for each device, never destroyed.
INFINI_BLAS(Handle_t) CurrentHandle() {
  static std::mutex mutex;
  static auto* const handles = new std::map<int, INFINI_BLAS(Handle_t)>;
  const std::lock_guard lock(mutex);
  INFINI_BLAS(Handle_t)& handle = (*handles)[rt::gpu::CurrentDevice()];
  if (handle == nullptr) {
    const rt::gpu::OutsideCapture scope;
    Require(INFINI_BLAS(Create)(&handle));
  }
  return handle;
}

template <typename Setter, typename Object, typename Attribute, typename Value>
void Set(Setter setter, Object* object, Attribute attribute,
         const Value& value) {
  Require(setter(object, attribute, &value, sizeof(Value)));
}

}  // namespace

// Built on the stack at each use, so that a launch allocates and shares
// nothing.
class BlasMatmul::Descriptors {
 public:
  Descriptors(const BlasMatmul& matmul, const void* bias) {
    Require(INFINI_BLAS(MatmulDescInit)(&operation, kBlasFloat32Sums,
                                        kBlasFloat32));
    const auto set = [&](auto attribute, const auto& value) {
      Set(INFINI_BLAS(MatmulDescSetAttribute), &operation, attribute, value);
    };
    set(INFINI_BLAS_ENUM(MATMUL_DESC_TRANSA),
        matmul.matrices_[0].transposed ? kBlasTransposed : kBlasPlain);
    set(INFINI_BLAS_ENUM(MATMUL_DESC_TRANSB),
        matmul.matrices_[1].transposed ? kBlasTransposed : kBlasPlain);
    if (matmul.bias_) {
      set(INFINI_BLAS_ENUM(MATMUL_DESC_EPILOGUE),
          INFINI_BLAS_ENUM(EPILOGUE_BIAS));
      set(INFINI_BLAS_ENUM(MATMUL_DESC_BIAS_POINTER), bias);
    }
    const auto type = matmul.dtype_ == DataType::kFloat16    ? kBlasFloat16
                      : matmul.dtype_ == DataType::kBFloat16 ? kBlasBFloat16
                                                             : kBlasFloat32;
    for (std::size_t i = 0; i < 3; ++i) {
      const Matrix& matrix = matmul.matrices_[i];
      Require(INFINI_BLAS(MatrixLayoutInit)(&layouts[i], type, matrix.rows,
                                            matrix.columns,
                                            matrix.column_stride));
      if (matmul.batch_ == 1) continue;
      Set(INFINI_BLAS(MatrixLayoutSetAttribute), &layouts[i],
          INFINI_BLAS_ENUM(MATRIX_LAYOUT_BATCH_COUNT), matmul.batch_);
      Set(INFINI_BLAS(MatrixLayoutSetAttribute), &layouts[i],
          INFINI_BLAS_ENUM(MATRIX_LAYOUT_STRIDED_BATCH_OFFSET),
          matrix.batch_stride);
    }
  }

  INFINI_BLAS(MatmulDescOpaque_t) operation{};
  INFINI_BLAS(MatrixLayoutOpaque_t) layouts[3]{};
};

bool BlasMatmul::IsAvailable() { return HasBlas(); }

// Takes the operand as it is meant, row-major or not. Strides count bytes.
std::optional<BlasMatmul::Matrix> BlasMatmul::Describe(
    const Operand& operand, std::size_t rows, std::ptrdiff_t row_stride,
    std::size_t columns, std::ptrdiff_t column_stride,
    std::ptrdiff_t batch_stride) {
  const auto size = static_cast<std::ptrdiff_t>(operand->element_size());
  const bool transposed = column_stride != size && columns > 1;
  if (transposed) {
    std::swap(rows, columns);
    std::swap(row_stride, column_stride);
  }
  const auto width = static_cast<std::int64_t>(columns);
  const std::int64_t pitch = rows > 1 ? row_stride / size : width;
  constexpr std::int64_t kLargest = std::numeric_limits<std::int32_t>::max();
  if ((column_stride != size && columns > 1) || pitch < width ||
      pitch > kLargest || rows > kLargest || batch_stride < 0 ||
      batch_stride % kOperandAlignment != 0) {
    return std::nullopt;
  }
  return Matrix{operand.address(),  transposed, columns, rows, pitch,
                batch_stride / size};
}

std::optional<BlasMatmul> BlasMatmul::Prepare(const MatmulProblem& matmul,
                                              const MatmulLoops& loops,
                                              Kernel& kernel) {
  const DataType dtype = matmul.out->dtype();
  const std::size_t k_size = matmul.a->size(-1);
  const std::size_t columns = matmul.out->size(-1);
  const LoopNest<3>::Axis batch = loops.batch.inner();
  constexpr std::size_t kMaxBatches = 65535;
  if (matmul.b->dtype() != dtype || k_size == 0 ||
      batch.extent != loops.batch.size() || batch.extent > kMaxBatches ||
      (matmul.bias &&
       (matmul.bias->dtype() != dtype || !matmul.bias->footprint().dense))) {
    return std::nullopt;
  }
  const auto a = Describe(matmul.a, loops.rows.extent, loops.rows.strides[0],
                          k_size, ByteStride(*matmul.a, -1), batch.strides[0]);
  const auto b = Describe(matmul.b, k_size, ByteStride(*matmul.b, -2), columns,
                          ByteStride(*matmul.b, -1), batch.strides[1]);
  const auto out =
      Describe(matmul.out, loops.rows.extent, loops.rows.strides[2], columns,
               ByteStride(*matmul.out, -1), batch.strides[2]);
  if (!a || !b || !out || out->transposed) return std::nullopt;

  BlasMatmul blas;
  blas.handle_ = CurrentHandle();
  blas.dtype_ = dtype;
  blas.batch_ = static_cast<std::int32_t>(batch.extent);
  blas.alpha_ = matmul.alpha;
  blas.matrices_[0] = *b;
  blas.matrices_[1] = *a;
  blas.matrices_[2] = *out;
  if (matmul.bias) blas.bias_ = matmul.bias.address();

  INFINI_BLAS(MatmulPreferenceOpaque_t) preference{};
  Require(INFINI_BLAS(MatmulPreferenceInit)(&preference));
  const auto prefer = [&](auto attribute, auto value) {
    Set(INFINI_BLAS(MatmulPreferenceSetAttribute), &preference, attribute,
        value);
  };
  prefer(INFINI_BLAS_ENUM(MATMUL_PREF_MAX_WORKSPACE_BYTES), kMaxWorkspace);
  // Partial sums stay float32, and are added in a fixed order.
  prefer(INFINI_BLAS_ENUM(MATMUL_PREF_REDUCTION_SCHEME_MASK),
         std::uint32_t{INFINI_BLAS_ENUM(REDUCTION_SCHEME_COMPUTE_TYPE)});
  for (auto attribute : {INFINI_BLAS_ENUM(MATMUL_PREF_MIN_ALIGNMENT_A_BYTES),
                         INFINI_BLAS_ENUM(MATMUL_PREF_MIN_ALIGNMENT_B_BYTES),
                         INFINI_BLAS_ENUM(MATMUL_PREF_MIN_ALIGNMENT_C_BYTES),
                         INFINI_BLAS_ENUM(MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)}) {
    prefer(attribute, kOperandAlignment);
  }
  // Of the bias pointer, the search looks only at the alignment.
  Descriptors descriptors(blas, OffsetAsData(kOperandAlignment));
  auto* layouts = descriptors.layouts;
  INFINI_BLAS(MatmulHeuristicResult_t) best{};
  int found = 0;
  const rt::gpu::OutsideCapture scope;
  const auto status = INFINI_BLAS(MatmulAlgoGetHeuristic)(
      CurrentHandle(), &descriptors.operation, &layouts[0], &layouts[1],
      &layouts[2], &layouts[2], &preference, 1, &best, &found);
  if (status != kBlasSuccess || found == 0) return std::nullopt;

  static_assert(sizeof(best.algo) <= sizeof(blas.algorithm_));
  std::memcpy(blas.algorithm_, &best.algo, sizeof(best.algo));
  blas.workspace_bytes_ = best.workspaceSize;
  if (best.workspaceSize > 0) {
    blas.workspace_ =
        Operand(kernel.Scratch(Shape{best.workspaceSize + kWorkspaceAlignment},
                               DataType::kUInt8, matmul.out->device()))
            .address();
  }
  return blas;
}

bool BlasMatmul::TryEnqueue(Frame frame) const {
  rt::gpu::MayCallLibrary();
  std::byte* const pointers[] = {
      frame[matrices_[0].address], frame[matrices_[1].address],
      frame[matrices_[2].address], bias_ ? frame[*bias_] : nullptr};
  for (const std::byte* pointer : pointers) {
    if (reinterpret_cast<std::uintptr_t>(pointer) % kOperandAlignment != 0)
      return false;
  }
  void* workspace =
      workspace_bytes_ > 0
          ? OffsetAsData(
                AlignUp(reinterpret_cast<std::uintptr_t>(frame[workspace_]),
                        kWorkspaceAlignment))
          : nullptr;
  Descriptors descriptors(*this, pointers[3]);
  auto* layouts = descriptors.layouts;
  const float beta = 0;
  INFINI_BLAS(MatmulAlgo_t) algorithm{};
  std::memcpy(&algorithm, algorithm_, sizeof(algorithm));
  const auto status = INFINI_BLAS(Matmul)(
      static_cast<INFINI_BLAS(Handle_t)>(handle_), &descriptors.operation,
      &alpha_, pointers[0], &layouts[0], pointers[1], &layouts[1], &beta,
      pointers[2], &layouts[2], pointers[2], &layouts[2], &algorithm, workspace,
      workspace_bytes_, rt::gpu::Native(frame.queue->stream));
  if (status == kBlasNotSupported) return false;
  Require(status);
  return true;
}

}  // namespace infini::ops::gpu
