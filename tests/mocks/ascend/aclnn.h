// A mock of Ascend's operator library, whose own headers are not to be had.
#ifndef TESTS_MOCKS_ASCEND_ACLNN_H_
#define TESTS_MOCKS_ASCEND_ACLNN_H_

#include <acl/acl.h>

#include <cstdint>

using aclnnStatus = std::int32_t;
struct aclTensor;
struct aclScalar;
struct aclOpExecutor;

aclTensor* aclCreateTensor(const std::int64_t* shape, std::uint64_t rank,
                           aclDataType dtype, const std::int64_t* strides,
                           std::int64_t offset, aclFormat format,
                           const std::int64_t* storage_shape,
                           std::uint64_t storage_rank, void* data);
aclScalar* aclCreateScalar(void* value, aclDataType dtype);
aclnnStatus aclDestroyTensor(const aclTensor* tensor);
aclnnStatus aclDestroyScalar(const aclScalar* scalar);
aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor);
aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor);

aclnnStatus aclnnInplaceCopyGetWorkspaceSize(aclTensor* to,
                                             const aclTensor* from,
                                             std::uint64_t* workspace_bytes,
                                             aclOpExecutor** executor);
aclnnStatus aclnnAddGetWorkspaceSize(const aclTensor* a, const aclTensor* b,
                                     const aclScalar* alpha, aclTensor* out,
                                     std::uint64_t* workspace_bytes,
                                     aclOpExecutor** executor);
aclnnStatus aclnnMulGetWorkspaceSize(const aclTensor* a, const aclTensor* b,
                                     aclTensor* out,
                                     std::uint64_t* workspace_bytes,
                                     aclOpExecutor** executor);
aclnnStatus aclnnMatmulGetWorkspaceSize(const aclTensor* a, const aclTensor* b,
                                        aclTensor* out, std::int8_t precision,
                                        std::uint64_t* workspace_bytes,
                                        aclOpExecutor** executor);
aclnnStatus aclnnRmsNormGetWorkspaceSize(const aclTensor* x,
                                         const aclTensor* weight, double eps,
                                         const aclTensor* y,
                                         const aclTensor* scales,
                                         std::uint64_t* workspace_bytes,
                                         aclOpExecutor** executor);
aclnnStatus aclnnSoftmaxGetWorkspaceSize(const aclTensor* x, std::int64_t axis,
                                         aclTensor* out,
                                         std::uint64_t* workspace_bytes,
                                         aclOpExecutor** executor);

aclnnStatus aclnnAdd(void* workspace, std::uint64_t workspace_bytes,
                     aclOpExecutor* executor, aclrtStream stream);
inline constexpr auto aclnnInplaceCopy = &aclnnAdd;
inline constexpr auto aclnnMul = &aclnnAdd;
inline constexpr auto aclnnMatmul = &aclnnAdd;
inline constexpr auto aclnnRmsNorm = &aclnnAdd;
inline constexpr auto aclnnSoftmax = &aclnnAdd;

#endif  // TESTS_MOCKS_ASCEND_ACLNN_H_
