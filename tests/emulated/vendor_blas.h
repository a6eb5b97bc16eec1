// The emulated vendor's BLAS: cuBLASLt's column-major conventions on plain
// loops. It shows whether matmuls are described to it correctly, and rejects
// the dtypes and alignments that cuBLASLt does.
#ifndef TESTS_EMULATED_VENDOR_BLAS_H_
#define TESTS_EMULATED_VENDOR_BLAS_H_

#include <cstddef>
#include <cstdint>

#include "infini/rt/data_type.h"
#include "vendor_runtime.h"

#define INFINI_BLAS(name) emuLt##name
#define INFINI_BLAS_ENUM(name) EMULT_##name

enum emuLtAttribute {
  EMULT_MATMUL_DESC_TRANSA,
  EMULT_MATMUL_DESC_TRANSB,
  EMULT_MATMUL_DESC_EPILOGUE,
  EMULT_MATMUL_DESC_BIAS_POINTER,
  EMULT_MATRIX_LAYOUT_BATCH_COUNT,
  EMULT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
  EMULT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
  EMULT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
  EMULT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
  EMULT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
  EMULT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
  EMULT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
  kEmuLtAttributeCount,
};

inline constexpr std::uint32_t EMULT_EPILOGUE_BIAS = 4;
inline constexpr std::uint32_t EMULT_REDUCTION_SCHEME_COMPUTE_TYPE = 2;

struct EmuLtObject {
  std::int64_t attributes[kEmuLtAttributeCount];
  infini::rt::DataType dtype;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t pitch;
};

using emuLtHandle_t = char*;
using emuLtMatmulDescOpaque_t = EmuLtObject;
using emuLtMatrixLayoutOpaque_t = EmuLtObject;
using emuLtMatmulPreferenceOpaque_t = EmuLtObject;

struct emuLtMatmulAlgo_t {
  std::size_t alignments[3];  // Of A, B and D.
  bool is_usable;
};
struct emuLtMatmulHeuristicResult_t {
  emuLtMatmulAlgo_t algo;
  std::size_t workspaceSize;
  int state;
};

// What tests can make the library do. Not thread-safe.
enum class EmuLtFault {
  kNone,
  kNoAlgorithm,
  kOnlyBadStates,
  kHeuristicFails,
  kRejectsMatmuls,
  kWrongResults,
};
void emuLtSetFault(EmuLtFault fault);

bool emuLtIsBlockingStreamCapturing();

int emuLtCreate(emuLtHandle_t* handle);
int emuLtMatmulDescInit(EmuLtObject* operation, int sums,
                        infini::rt::DataType scale);
int emuLtMatrixLayoutInit(EmuLtObject* layout, infini::rt::DataType dtype,
                          std::uint64_t rows, std::uint64_t columns,
                          std::int64_t pitch);
int emuLtMatmulPreferenceInit(EmuLtObject* preference);
int emuLtSetAttribute(EmuLtObject* object, emuLtAttribute attribute,
                      const void* value, std::size_t bytes);
inline constexpr auto emuLtMatmulDescSetAttribute = &emuLtSetAttribute;
inline constexpr auto emuLtMatrixLayoutSetAttribute = &emuLtSetAttribute;
inline constexpr auto emuLtMatmulPreferenceSetAttribute = &emuLtSetAttribute;

int emuLtMatmulAlgoGetHeuristic(emuLtHandle_t handle,
                                const EmuLtObject* operation,
                                const EmuLtObject* a, const EmuLtObject* b,
                                const EmuLtObject* c, const EmuLtObject* d,
                                const EmuLtObject* preference, int wanted,
                                emuLtMatmulHeuristicResult_t* results,
                                int* found);
int emuLtMatmul(emuLtHandle_t handle, const EmuLtObject* operation,
                const float* alpha, const void* a, const EmuLtObject* a_layout,
                const void* b, const EmuLtObject* b_layout, const float* beta,
                const void* c, const EmuLtObject* c_layout, void* d,
                const EmuLtObject* d_layout, const emuLtMatmulAlgo_t* algorithm,
                void* workspace, std::size_t workspace_bytes,
                emuStream_t stream);

namespace infini::ops::gpu {

inline bool HasBlas() {
  return std::getenv("INFINI_EMULATED_NO_BLAS") == nullptr;
}

inline bool CanSearchBlas() { return !emuLtIsBlockingStreamCapturing(); }

inline constexpr int kBlasSuccess = 0;
inline constexpr int kBlasNotSupported = 15;
inline constexpr std::int32_t kBlasPlain = 0;
inline constexpr std::int32_t kBlasTransposed = 1;
inline constexpr int kBlasFloat32Sums = 0;
inline constexpr auto kBlasFloat32 = rt::DataType::kFloat32;
inline constexpr auto kBlasFloat16 = rt::DataType::kFloat16;
inline constexpr auto kBlasBFloat16 = rt::DataType::kBFloat16;

}  // namespace infini::ops::gpu

#endif  // TESTS_EMULATED_VENDOR_BLAS_H_
