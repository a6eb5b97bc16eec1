#include "tests/mocks/ascend/aclnn.h"

#include <cstdlib>
#include <map>
#include <utility>

#include "tests/mocks/arithmetic.h"

struct aclTensor {
  doubles::Array array;
};
struct aclScalar {
  float value;
};
struct aclOpExecutor {
  doubles::Work work;
  bool is_repeatable = false;
};

namespace {

constexpr aclnnStatus kInvalidParameter = 161002;

aclnnStatus Plan(doubles::Work work, std::uint64_t* workspace_bytes,
                 aclOpExecutor** executor) {
  if (!work) return kInvalidParameter;
  *workspace_bytes = doubles::kWorkspaceBytes;
  *executor = new aclOpExecutor{std::move(work)};
  return ACL_SUCCESS;
}

}  // namespace

aclTensor* aclCreateTensor(const std::int64_t* shape, std::uint64_t rank,
                           aclDataType dtype, const std::int64_t* strides,
                           std::int64_t offset, aclFormat format,
                           const std::int64_t* storage_shape,
                           std::uint64_t storage_rank, void* data) {
  using enum infini::rt::DataType;
  const std::map<aclDataType, infini::rt::DataType> dtypes = {
      {ACL_FLOAT, kFloat32}, {ACL_FLOAT16, kFloat16}, {ACL_BF16, kBFloat16},
      {ACL_INT8, kInt8},     {ACL_INT16, kInt16},     {ACL_INT32, kInt32},
      {ACL_INT64, kInt64}};
  std::int64_t last = offset;
  for (std::uint64_t axis = 0; axis < rank; ++axis)
    last += (shape[axis] - 1) * strides[axis];
  if (offset != 0 || format != ACL_FORMAT_ND || storage_rank != 1 ||
      last >= *storage_shape)
    return nullptr;
  return new aclTensor{{dtypes.at(dtype),
                        {shape, shape + rank},
                        {strides, strides + rank},
                        data}};
}

aclScalar* aclCreateScalar(void* value, aclDataType dtype) {
  return dtype == ACL_FLOAT ? new aclScalar{*static_cast<float*>(value)}
                            : nullptr;
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) {
  delete tensor;
  return ACL_SUCCESS;
}

aclnnStatus aclDestroyScalar(const aclScalar* scalar) {
  delete scalar;
  return ACL_SUCCESS;
}

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
  executor->is_repeatable = true;
  return ACL_SUCCESS;
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) {
  if (!executor->is_repeatable) std::abort();
  delete executor;
  return ACL_SUCCESS;
}

aclnnStatus aclnnInplaceCopyGetWorkspaceSize(aclTensor* to,
                                             const aclTensor* from,
                                             std::uint64_t* workspace_bytes,
                                             aclOpExecutor** executor) {
  return Plan(doubles::Copy(from->array, to->array), workspace_bytes, executor);
}

aclnnStatus aclnnAddGetWorkspaceSize(const aclTensor* a, const aclTensor* b,
                                     const aclScalar* alpha, aclTensor* out,
                                     std::uint64_t* workspace_bytes,
                                     aclOpExecutor** executor) {
  return Plan(doubles::Add(a->array, b->array, alpha->value, out->array),
              workspace_bytes, executor);
}

aclnnStatus aclnnMulGetWorkspaceSize(const aclTensor* a, const aclTensor* b,
                                     aclTensor* out,
                                     std::uint64_t* workspace_bytes,
                                     aclOpExecutor** executor) {
  return Plan(doubles::Mul(a->array, b->array, out->array), workspace_bytes,
              executor);
}

aclnnStatus aclnnMatmulGetWorkspaceSize(const aclTensor* a, const aclTensor* b,
                                        aclTensor* out, std::int8_t precision,
                                        std::uint64_t* workspace_bytes,
                                        aclOpExecutor** executor) {
  return Plan(precision == 0 ? doubles::Matmul(a->array, b->array, out->array)
                             : nullptr,
              workspace_bytes, executor);
}

aclnnStatus aclnnRmsNormGetWorkspaceSize(const aclTensor* x,
                                         const aclTensor* weight, double eps,
                                         const aclTensor* y,
                                         const aclTensor* scales,
                                         std::uint64_t* workspace_bytes,
                                         aclOpExecutor** executor) {
  return Plan(scales->array.shape.size() == 2
                  ? doubles::RmsNorm(x->array, weight->array, eps, y->array,
                                     scales->array)
                  : nullptr,
              workspace_bytes, executor);
}

aclnnStatus aclnnSoftmaxGetWorkspaceSize(const aclTensor* x, std::int64_t axis,
                                         aclTensor* out,
                                         std::uint64_t* workspace_bytes,
                                         aclOpExecutor** executor) {
  return Plan(axis == 1 ? doubles::Softmax(x->array, out->array) : nullptr,
              workspace_bytes, executor);
}

aclnnStatus aclnnAdd(void* workspace, std::uint64_t workspace_bytes,
                     aclOpExecutor* executor, aclrtStream stream) {
  const bool is_enqueued =
      workspace_bytes == doubles::kWorkspaceBytes &&
      doubles::Enqueue(executor->work, workspace, workspace_bytes,
                       static_cast<emuStream_t>(stream));
  if (!executor->is_repeatable) delete executor;
  return is_enqueued ? ACL_SUCCESS : kInvalidParameter;
}
