// A mock of Cambricon's operator library.
#ifndef TESTS_MOCKS_CAMBRICON_INCLUDE_CNNL_H_
#define TESTS_MOCKS_CAMBRICON_INCLUDE_CNNL_H_

#include <cstddef>
#include <cstdint>

#include "cnrt.h"
#include "tests/mocks/arithmetic.h"

enum cnnlStatus_t { CNNL_STATUS_SUCCESS, CNNL_STATUS_BAD_PARAM };
enum cnnlDataType_t {
  CNNL_DTYPE_HALF,
  CNNL_DTYPE_BFLOAT16,
  CNNL_DTYPE_FLOAT,
  CNNL_DTYPE_INT8,
  CNNL_DTYPE_INT16,
  CNNL_DTYPE_INT32,
  CNNL_DTYPE_INT64
};
enum cnnlTensorLayout_t { CNNL_LAYOUT_ARRAY };
enum cnnlOpTensorDesc_t { CNNL_OP_TENSOR_ADD, CNNL_OP_TENSOR_MUL };
enum cnnlNanPropagation_t { CNNL_NOT_PROPAGATE_NAN };
enum cnnlMatMulDescAttribute_t {
  CNNL_MATMUL_ALLOW_TF32,
  CNNL_MATMUL_DESC_COMPUTE_TYPE
};
enum cnnlSoftmaxAlgorithm_t { CNNL_SOFTMAX_ACCURATE };
enum cnnlSoftmaxMode_t { CNNL_SOFTMAX_MODE_MEDIUM_DIMENSION };

struct CnnlHandle {
  cnrtQueue_t queue;
};
struct CnnlTensor {
  doubles::Array array;
};
struct CnnlOpTensor {
  cnnlOpTensorDesc_t operation;
};
struct CnnlMatMul {
  bool rounds_operands = true;
};
struct CnnlAlgorithm {};
struct CnnlChoice {};
struct CnnlNorm {};

using cnnlHandle_t = CnnlHandle*;
using cnnlTensorDescriptor_t = CnnlTensor*;
using cnnlOpTensorDescriptor_t = CnnlOpTensor*;
using cnnlMatMulDescriptor_t = CnnlMatMul*;
using cnnlMatMulAlgo_t = CnnlAlgorithm*;
using cnnlMatMulHeuristicResult_t = CnnlChoice*;
using cnnlNormDescriptor_t = CnnlNorm*;

namespace cnnl_mock {

template <typename Object>
cnnlStatus_t New(Object** object) {
  *object = new Object;
  return CNNL_STATUS_SUCCESS;
}

template <typename Object>
cnnlStatus_t Delete(Object* object) {
  delete object;
  return CNNL_STATUS_SUCCESS;
}

inline cnnlStatus_t StatusOf(bool is_sound) {
  return is_sound ? CNNL_STATUS_SUCCESS : CNNL_STATUS_BAD_PARAM;
}

inline float Number(const void* value) {
  return *static_cast<const float*>(value);
}

inline infini::rt::DataType DtypeOf(cnnlDataType_t dtype) {
  using enum infini::rt::DataType;
  constexpr infini::rt::DataType kAll[] = {kFloat16, kBFloat16, kFloat32, kInt8,
                                           kInt16,   kInt32,    kInt64};
  return kAll[dtype];
}

inline cnnlStatus_t Ask(std::size_t* bytes) {
  *bytes = doubles::kWorkspaceBytes;
  return CNNL_STATUS_SUCCESS;
}

inline cnnlStatus_t Enqueue(cnnlHandle_t handle, const doubles::Work& work,
                            void* workspace, std::size_t bytes) {
  return StatusOf(bytes == doubles::kWorkspaceBytes &&
                  doubles::Enqueue(work, workspace, bytes, handle->queue));
}

#define CNNL_OBJECT(name, Object)                        \
  inline constexpr auto cnnlCreate##name = &New<Object>; \
  inline constexpr auto cnnlDestroy##name = &Delete<Object>

CNNL_OBJECT(TensorDescriptor, CnnlTensor);
CNNL_OBJECT(OpTensorDescriptor, CnnlOpTensor);
CNNL_OBJECT(MatMulDescriptor, CnnlMatMul);
CNNL_OBJECT(MatMulAlgo, CnnlAlgorithm);
CNNL_OBJECT(MatMulHeuristicResult, CnnlChoice);
CNNL_OBJECT(NormDesc, CnnlNorm);

inline const char* cnnlGetErrorString(cnnlStatus_t /*status*/) {
  return "the CNNL double refused the arguments";
}

inline cnnlStatus_t cnnlCreate(cnnlHandle_t* handle) { return New(handle); }

inline cnnlStatus_t cnnlSetQueue(cnnlHandle_t handle, cnrtQueue_t queue) {
  handle->queue = queue;
  return CNNL_STATUS_SUCCESS;
}

inline cnnlStatus_t cnnlSetTensorDescriptorEx_v2(cnnlTensorDescriptor_t tensor,
                                                 cnnlTensorLayout_t /*layout*/,
                                                 cnnlDataType_t dtype, int rank,
                                                 const std::int64_t* shape,
                                                 const std::int64_t* strides) {
  tensor->array = {
      DtypeOf(dtype), {shape, shape + rank}, {strides, strides + rank}};
  return StatusOf(rank >= 1 && rank <= 8);
}

inline cnnlStatus_t cnnlGetCopyWorkspaceSize(cnnlHandle_t /*handle*/,
                                             cnnlTensorDescriptor_t /*from*/,
                                             cnnlTensorDescriptor_t /*to*/,
                                             std::size_t* bytes) {
  return Ask(bytes);
}

inline cnnlStatus_t cnnlCopy_v2(cnnlHandle_t handle,
                                cnnlTensorDescriptor_t from_layout,
                                const void* from,
                                cnnlTensorDescriptor_t to_layout, void* to,
                                void* workspace, std::size_t bytes) {
  return Enqueue(
      handle,
      doubles::Copy(from_layout->array.At(from), to_layout->array.At(to)),
      workspace, bytes);
}

inline cnnlStatus_t cnnlSetOpTensorDescriptor(cnnlOpTensorDescriptor_t how,
                                              cnnlOpTensorDesc_t operation,
                                              cnnlDataType_t compute,
                                              cnnlNanPropagation_t /*nan*/) {
  how->operation = operation;
  return StatusOf(compute == CNNL_DTYPE_FLOAT);
}

inline cnnlStatus_t cnnlGetOpTensorWorkspaceSize(cnnlHandle_t /*handle*/,
                                                 cnnlTensorDescriptor_t /*a*/,
                                                 cnnlTensorDescriptor_t /*b*/,
                                                 cnnlTensorDescriptor_t /*c*/,
                                                 std::size_t* bytes) {
  return Ask(bytes);
}

inline cnnlStatus_t cnnlOpTensor(
    cnnlHandle_t handle, cnnlOpTensorDescriptor_t how, const void* a_scale,
    cnnlTensorDescriptor_t a_layout, const void* a, const void* b_scale,
    cnnlTensorDescriptor_t b_layout, const void* b, void* workspace,
    std::size_t bytes, const void* c_scale, cnnlTensorDescriptor_t c_layout,
    void* c) {
  const bool adds = how->operation == CNNL_OP_TENSOR_ADD;
  if (Number(a_scale) != 1 || Number(c_scale) != 0 ||
      (!adds && Number(b_scale) != 1) || b == c)
    return CNNL_STATUS_BAD_PARAM;
  const doubles::Array x = a_layout->array.At(a);
  const doubles::Array y = b_layout->array.At(b);
  const doubles::Array out = c_layout->array.At(c);
  return Enqueue(
      handle,
      adds ? doubles::Add(x, y, Number(b_scale), out) : doubles::Mul(x, y, out),
      workspace, bytes);
}

inline cnnlStatus_t cnnlSetMatMulDescAttr(cnnlMatMulDescriptor_t how,
                                          cnnlMatMulDescAttribute_t attribute,
                                          const void* value,
                                          std::size_t bytes) {
  if (attribute == CNNL_MATMUL_ALLOW_TF32)
    how->rounds_operands = *static_cast<const std::int32_t*>(value) != 0;
  return StatusOf(bytes == 4);
}

inline cnnlStatus_t cnnlGetBatchMatMulExAlgoHeuristic(
    cnnlHandle_t /*handle*/, cnnlMatMulDescriptor_t /*how*/,
    cnnlTensorDescriptor_t /*a*/, cnnlTensorDescriptor_t /*b*/,
    cnnlTensorDescriptor_t /*c*/, void* /*preference*/, int wanted,
    cnnlMatMulHeuristicResult_t* results, int* /*found*/) {
  return StatusOf(wanted == 1 && results[0] != nullptr);
}

inline cnnlStatus_t cnnlGetBatchMatMulExHeuristicResult(
    cnnlMatMulHeuristicResult_t /*result*/, cnnlMatMulAlgo_t /*algorithm*/,
    std::size_t* bytes) {
  return Ask(bytes);
}

inline cnnlStatus_t cnnlBatchMatMulEx(
    cnnlHandle_t handle, cnnlMatMulDescriptor_t how,
    cnnlMatMulAlgo_t /*algorithm*/, const void* alpha,
    cnnlTensorDescriptor_t a_layout, const void* a,
    cnnlTensorDescriptor_t b_layout, const void* b, const void* beta,
    cnnlTensorDescriptor_t c_layout, void* c, void* workspace,
    std::size_t bytes) {
  if (how->rounds_operands || Number(alpha) != 1 || Number(beta) != 0)
    return CNNL_STATUS_BAD_PARAM;
  return Enqueue(handle,
                 doubles::Matmul(a_layout->array.At(a), b_layout->array.At(b),
                                 c_layout->array.At(c)),
                 workspace, bytes);
}

inline cnnlStatus_t cnnlGetRmsNormOpWorkspaceSize(cnnlHandle_t /*handle*/,
                                                  int /*axis*/,
                                                  cnnlTensorDescriptor_t /*x*/,
                                                  std::size_t* bytes) {
  return Ask(bytes);
}

inline cnnlStatus_t cnnlRmsNormForward_v2(
    cnnlHandle_t handle, int axis, float eps, cnnlNormDescriptor_t /*how*/,
    cnnlTensorDescriptor_t x_layout, const void* x,
    cnnlTensorDescriptor_t weight_layout, const void* weight, const void* bias,
    void* workspace, std::size_t bytes, cnnlTensorDescriptor_t y_layout,
    void* y, cnnlTensorDescriptor_t scales_layout, void* scales) {
  if (axis != 1 || bias != nullptr) return CNNL_STATUS_BAD_PARAM;
  return Enqueue(
      handle,
      doubles::RmsNorm(x_layout->array.At(x), weight_layout->array.At(weight),
                       eps, y_layout->array.At(y),
                       scales_layout->array.At(scales)),
      workspace, bytes);
}

inline cnnlStatus_t cnnlSoftmaxForward(
    cnnlHandle_t handle, cnnlSoftmaxAlgorithm_t /*algorithm*/,
    cnnlSoftmaxMode_t /*mode*/, const void* /*alpha*/,
    cnnlTensorDescriptor_t x_layout, const void* x, const void* /*beta*/,
    cnnlTensorDescriptor_t y_layout, void* y) {
  return StatusOf(doubles::Enqueue(
      doubles::Softmax(x_layout->array.At(x), y_layout->array.At(y)), nullptr,
      0, handle->queue));
}

}  // namespace cnnl_mock

using namespace cnnl_mock;  // NOLINT(google-*)

#endif  // TESTS_MOCKS_CAMBRICON_INCLUDE_CNNL_H_
