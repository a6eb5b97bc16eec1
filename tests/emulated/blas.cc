// Implements vendor_blas.h with plain loops.
#include <algorithm>
#include <cstring>

#include "vendor_blas.h"
#include "work.h"

namespace {

using infini::rt::DataType;

constexpr int kInvalidValue = 7;
constexpr std::size_t kWorkspaceBytes = 1024;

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
double Read(const void* data, std::int64_t index) {
  if constexpr (std::is_same_v<T, float>) {
    return static_cast<const T*>(data)[index];
  } else {
    return static_cast<const T*>(data)[index].ToFloat();
  }
}

template <typename T>
void Multiply(const Matrix& a, const Matrix& b, const Matrix& d, float alpha,
              const void* bias) {
  for (std::int64_t batch = 0;
       batch < d.layout.attributes[EMULT_MATRIX_LAYOUT_BATCH_COUNT]; ++batch) {
    for (std::int64_t i = 0; i < d.rows() * d.columns(); ++i) {
      const std::int64_t row = i % d.rows();
      const std::int64_t column = i / d.rows();
      double sum = 0;
      for (std::int64_t k = 0; k < a.columns(); ++k)
        sum += Read<T>(a.data, a.IndexOf(batch, row, k)) *
               Read<T>(b.data, b.IndexOf(batch, k, column));
      const auto value = static_cast<float>(
          alpha * sum + (bias != nullptr ? Read<T>(bias, row) : 0));
      T& out = static_cast<T*>(
          const_cast<void*>(d.data))[d.IndexOf(batch, row, column)];
      if constexpr (std::is_same_v<T, float>) {
        out = value;
      } else {
        out = T::FromFloat(value);
      }
    }
  }
}

bool IsAligned(const void* pointer, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(pointer) % alignment == 0;
}

}  // namespace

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
  preference->attributes[EMULT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES] = 256;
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

int emuLtMatmulAlgoGetHeuristic(
    emuLtHandle_t /*handle*/, const EmuLtObject* /*operation*/,
    const EmuLtObject* /*a*/, const EmuLtObject* /*b*/,
    const EmuLtObject* /*c*/, const EmuLtObject* /*d*/,
    const EmuLtObject* preference, int /*wanted*/,
    emuLtMatmulHeuristicResult_t* results, int* found) {
  *results = {
      {static_cast<std::size_t>(
          preference->attributes[EMULT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES])},
      kWorkspaceBytes};
  *found = 1;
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
  const bool aligned = IsAligned(a, algorithm->alignment) &&
                       IsAligned(b, algorithm->alignment) &&
                       IsAligned(d, algorithm->alignment) &&
                       IsAligned(workspace, 256);
  if (!fits || !aligned || *beta != 0 || workspace_bytes < kWorkspaceBytes)
    return kInvalidValue;

  const auto multiply = out.layout.dtype == DataType::kFloat32
                            ? &Multiply<float>
                        : out.layout.dtype == DataType::kFloat16
                            ? &Multiply<infini::rt::Float16>
                            : &Multiply<infini::rt::BFloat16>;
  return emulated::Locked([&] {
    ++emuProbe().library_matmuls;
    return emulated::Enqueue(stream, emulated::WorkKind::kKernel,
                             [=, factor = *alpha] {
                               std::memset(workspace, 0xff, kWorkspaceBytes);
                               multiply(left, right, out, factor, bias);
                             });
  });
}
