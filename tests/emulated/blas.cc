// Implements vendor_blas.h with plain loops.
#include <algorithm>
#include <cstring>

#include "vendor_blas.h"
#include "work.h"

namespace {

using infini::rt::DataType;

constexpr int kInvalidValue = 7;
constexpr int kInternalError = 14;
constexpr int kNotSupported = 15;
constexpr std::size_t kWorkspaceBytes = 1024;

EmuLtFault fault = EmuLtFault::kNone;

struct Matrix {
  std::int64_t rows() const {
    return transposed ? layout.columns : layout.rows;
  }
  std::int64_t columns() const {
    return transposed ? layout.rows : layout.columns;
  }

  std::int64_t IndexOf(std::int64_t batch, std::int64_t row,
                       std::int64_t column) const {
    if (transposed) std::swap(row, column);
    return batch * layout.attributes[EMULT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET] +
           column * layout.pitch + row;
  }

  const void* data;
  EmuLtObject layout;
  bool transposed;
};

template <typename T>
float Read(const void* data, std::int64_t index) {
  if constexpr (std::is_same_v<T, float>) {
    return static_cast<const T*>(data)[index];
  } else {
    return static_cast<const T*>(data)[index].ToFloat();
  }
}

template <typename T, typename Out>
void Multiply(const Matrix& a, const Matrix& b, const Matrix& d, float alpha,
              const void* bias) {
  for (std::int64_t batch = 0;
       batch < d.layout.attributes[EMULT_MATRIX_LAYOUT_BATCH_COUNT]; ++batch) {
    for (std::int64_t i = 0; i < d.rows() * d.columns(); ++i) {
      const std::int64_t row = i % d.rows();
      const std::int64_t column = i / d.rows();
      float sum = 0;
      for (std::int64_t k = 0; k < a.columns(); ++k)
        sum += Read<T>(a.data, a.IndexOf(batch, row, k)) *
               Read<T>(b.data, b.IndexOf(batch, k, column));
      const float value =
          alpha * sum + (bias != nullptr ? Read<Out>(bias, row) : 0);
      Out& out = static_cast<Out*>(
          const_cast<void*>(d.data))[d.IndexOf(batch, row, column)];
      if constexpr (std::is_same_v<Out, float>) {
        out = value;
      } else {
        out = Out::FromFloat(value);
      }
    }
  }
}

bool IsAligned(const void* pointer, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(pointer) % alignment == 0;
}

// The most that each column has, given an aligned pointer.
std::size_t AlignmentOf(const EmuLtObject& layout) {
  const std::int64_t strides =
      (layout.pitch |
       layout.attributes[EMULT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET]) *
      (layout.dtype == DataType::kFloat32 ? 4 : 2);
  return strides & -strides;
}

bool Suits(const Matrix& matrix, std::size_t alignment) {
  return IsAligned(matrix.data, alignment) &&
         AlignmentOf(matrix.layout) >= alignment;
}

// With float32 sums, A and B have one dtype, and D has that or float32.
decltype(&Multiply<float, float>) RoutineFor(DataType a, DataType b,
                                             DataType d) {
  using infini::rt::BFloat16;
  using infini::rt::Float16;
  const bool widens = d == DataType::kFloat32;
  if (a != b || (d != a && !widens)) return nullptr;
  if (a == DataType::kFloat16)
    return widens ? &Multiply<Float16, float> : &Multiply<Float16, Float16>;
  if (a == DataType::kBFloat16)
    return widens ? &Multiply<BFloat16, float> : &Multiply<BFloat16, BFloat16>;
  return a == DataType::kFloat32 ? &Multiply<float, float> : nullptr;
}

}  // namespace

void emuLtSetFault(EmuLtFault new_fault) { fault = new_fault; }

bool emuLtIsBlockingStreamCapturing() {
  const std::lock_guard lock(emulated::Mutex());
  return std::ranges::any_of(emulated::Streams(), [](emuStream_t stream) {
    return stream->capture && stream->blocking &&
           stream->device == emulated::current_device;
  });
}

int emuLtCreate(emuLtHandle_t* handle) {
  static char object;
  *handle = &object;
  return emulated::Locked([] { return emulated::CheckUnsafeCall(); });
}

int emuLtMatmulDescInit(EmuLtObject* operation, int /*sums*/,
                        DataType /*scale*/) {
  *operation = {};
  return 0;
}

int emuLtMatrixLayoutInit(EmuLtObject* layout, DataType dtype,
                          std::uint64_t rows, std::uint64_t columns,
                          std::int64_t pitch) {
  *layout = {{},
             dtype,
             static_cast<std::int64_t>(rows),
             static_cast<std::int64_t>(columns),
             pitch};
  layout->attributes[EMULT_MATRIX_LAYOUT_BATCH_COUNT] = 1;
  return pitch >= layout->rows ? 0 : kInvalidValue;
}

int emuLtMatmulPreferenceInit(EmuLtObject* preference) {
  *preference = {};
  std::fill_n(&preference->attributes[EMULT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES],
              4, 256);
  return 0;
}

int emuLtSetAttribute(EmuLtObject* object, emuLtAttribute attribute,
                      const void* value, std::size_t bytes) {
  const bool is_wide = attribute == EMULT_MATMUL_DESC_BIAS_POINTER ||
                       attribute == EMULT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET ||
                       attribute == EMULT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
  if (bytes != (is_wide ? 8 : 4)) return kInvalidValue;
  object->attributes[attribute] = 0;
  std::memcpy(&object->attributes[attribute], value, bytes);
  return 0;
}

int emuLtMatmulAlgoGetHeuristic(emuLtHandle_t /*handle*/,
                                const EmuLtObject* /*operation*/,
                                const EmuLtObject* a, const EmuLtObject* b,
                                const EmuLtObject* /*c*/, const EmuLtObject* d,
                                const EmuLtObject* preference, int wanted,
                                emuLtMatmulHeuristicResult_t* results,
                                int* found) {
  if (emulated::Locked(emulated::InvalidateOwnCapture) != emuSuccess ||
      emulated::Locked(emulated::CheckUnsafeCall) != emuSuccess ||
      emuLtIsBlockingStreamCapturing() || fault == EmuLtFault::kHeuristicFails)
    return kInternalError;
  if (wanted <= 0) return kInvalidValue;
  if (RoutineFor(a->dtype, b->dtype, d->dtype) == nullptr ||
      fault == EmuLtFault::kNoAlgorithm)
    return kNotSupported;
  // An algorithm takes all the alignment that it is promised.
  const auto promised = [&](emuLtAttribute attribute) {
    return static_cast<std::size_t>(preference->attributes[attribute]);
  };
  *found = std::min(wanted, 3);
  for (int i = 0; i < *found; ++i) {
    // Only `state` says that the first is no good.
    const bool is_usable = i > 0 && fault != EmuLtFault::kOnlyBadStates;
    results[i] = {{{promised(EMULT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES),
                    promised(EMULT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES),
                    promised(EMULT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)},
                   is_usable},
                  kWorkspaceBytes,
                  is_usable ? 0 : kNotSupported};
  }
  return 0;
}

int emuLtMatmul(emuLtHandle_t /*handle*/, const EmuLtObject* operation,
                const float* alpha, const void* a, const EmuLtObject* a_layout,
                const void* b, const EmuLtObject* b_layout, const float* beta,
                const void* /*c*/, const EmuLtObject* /*c_layout*/, void* d,
                const EmuLtObject* d_layout, const emuLtMatmulAlgo_t* algorithm,
                void* workspace, std::size_t workspace_bytes,
                emuStream_t stream) {
  const Matrix left{a, *a_layout,
                    operation->attributes[EMULT_MATMUL_DESC_TRANSA] != 0};
  const Matrix right{b, *b_layout,
                     operation->attributes[EMULT_MATMUL_DESC_TRANSB] != 0};
  const Matrix out{d, *d_layout, false};
  const bool has_bias =
      operation->attributes[EMULT_MATMUL_DESC_EPILOGUE] == EMULT_EPILOGUE_BIAS;
  const auto* bias =
      has_bias ? reinterpret_cast<const void*>(
                     operation->attributes[EMULT_MATMUL_DESC_BIAS_POINTER])
               : nullptr;
  const bool fits = left.columns() == right.rows() &&
                    left.rows() == out.rows() &&
                    right.columns() == out.columns();
  if (!fits || !algorithm->is_usable || *beta != 0 ||
      !IsAligned(workspace, 256) || workspace_bytes < kWorkspaceBytes)
    return kInvalidValue;
  const auto multiply =
      RoutineFor(a_layout->dtype, b_layout->dtype, d_layout->dtype);
  const std::size_t* alignments = algorithm->alignments;
  if (multiply == nullptr || !Suits(left, alignments[0]) ||
      !Suits(right, alignments[1]) || !Suits(out, alignments[2]) ||
      !IsAligned(bias, alignments[2]) || fault == EmuLtFault::kRejectsMatmuls)
    return kNotSupported;

  return emulated::Locked([&] {
    // Any matmul may be the first of its kernel, which allocates.
    if (const emuError_t error = emulated::CheckUnsafeCall()) return error;
    ++emuProbe().library_matmuls;
    const float factor =
        *alpha * (fault == EmuLtFault::kWrongResults ? 1.01f : 1);
    return emulated::Enqueue(stream, emulated::WorkKind::kKernel, [=] {
      std::memset(workspace, 0xff, kWorkspaceBytes);
      multiply(left, right, out, factor, bias);
    });
  });
}
