#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "eager/core/row_loops.h"
#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"

namespace infini::ops {

void Check(const TopkArgs& args, Results& results) {
  RequireDtype(args.input, kNumbers);
  Shape shape(args.input->shape());
  const std::size_t axis = ResolveDim(args.dim, shape.size());
  if (shape.empty()) {
    if (args.k != 1)
      ThrowInvalid("k is ", args.k, ", but must be 1 for rank 0");
  } else if (args.k < 0 || std::cmp_greater(args.k, shape[axis])) {
    ThrowInvalid("k is ", args.k, ", but must be from 0 to ", shape[axis],
                 ", the input's extent along dim");
  } else {
    shape[axis] = static_cast<std::size_t>(args.k);
  }
  results.Require(args.values, shape, args.input->dtype());
  results.Require(args.indices, shape, DataType::kInt64);
}

void Check(const TopkSoftmaxArgs& args, Results& results) {
  RequireRank(args.gating_output, 2);
  RequireDtype(args.gating_output, kNarrowFloats);
  const std::size_t tokens = args.gating_output->size(0);
  const std::size_t experts = args.gating_output->size(1);
  RequireDtype(args.bias, kFloat32);
  RequireShape(args.bias, Shape{experts});
  RequireDtype(
      args.is_padding,
      DataTypeSet::Of("bool or uint8", DataType::kBool, DataType::kUInt8));
  RequireShape(args.is_padding, Shape{tokens});

  if (!args.topk_weights)
    ThrowInvalid("topk_weights is missing, and only its shape can tell k");
  RequireRank(args.topk_weights, 2);
  const std::size_t k = args.topk_weights->size(1);
  if (k > experts) {
    ThrowInvalid("topk_weights has shape ", args.topk_weights->shape(),
                 ", but there are only ", experts, " experts");
  }
  constexpr std::size_t kLimit = std::numeric_limits<std::int32_t>::max();
  if (experts > kLimit || tokens * k > kLimit) {
    ThrowUnsupported("gating_output has shape ", args.gating_output->shape(),
                     " and k is ", k,
                     "; the limit for E and for T * k is 2^31 - 1");
  }
  RequireDtype(args.topk_indices,
               DataTypeSet::Of("int32, uint32 or int64", DataType::kInt32,
                               DataType::kUInt32, DataType::kInt64));
  const Shape shape{tokens, k};
  results.Require(args.topk_weights, shape, DataType::kFloat32);
  results.Require(
      args.topk_indices, shape,
      args.topk_indices ? args.topk_indices->dtype() : DataType::kInt32);
  results.Require(args.token_expert_indices, shape, DataType::kInt32);
}

}  // namespace infini::ops
