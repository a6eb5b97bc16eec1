#include "eager/ops/sampling.h"

#include <cstddef>
#include <cstdint>
#include <random>

#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"

namespace infini::ops {
namespace {

void CheckLogits(const Operand& logits) {
  constexpr std::size_t kMaxTokens = std::size_t{1} << kMaxTokenBits;
  RequireDtype(logits, kNarrowFloats);
  RequireRank(logits, 2);
  if (logits->size(1) == 0)
    ThrowInvalid("logits has shape ", logits->shape(),
                 ", and an empty row has no token");
  if (logits->size(1) > kMaxTokens) {
    ThrowUnsupported("logits has rows of ", logits->size(1),
                     " tokens; the limit is ", kMaxTokens);
  }
}

}  // namespace

std::int64_t PickSeed() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::int64_t>()(entropy);
}

void Check(const SampleArgs& args, Results& results) {
  constexpr auto kWords =
      DataTypeSet::Of("int64 or uint64", DataType::kInt64, DataType::kUInt64);
  CheckLogits(args.logits);
  const std::size_t rows = args.logits->size(0);
  RequireDtype(args.temperature, kFloat32);
  RequireDtype(args.top_k, kIndices);
  RequireDtype(args.top_p, kFloat32);
  for (const Operand& parameter : {args.temperature, args.top_k, args.top_p})
    RequireShape(parameter, Shape{rows});
  RequireDtype(args.state, kWords);
  RequireShape(args.state, Shape{rows, 2});
  results.Require(args.out, Shape{rows}, DataType::kInt64);
}

void Check(const TopKTopPSamplingFromLogitsArgs& args, Results& results) {
  CheckLogits(args.logits);
  RequireDtype(args.indices, kIndices);
  RequireRank(args.indices, 1);
  const Shape draws{(args.indices ? args.indices : args.logits)->size(0)};
  RequireDtype(args.top_k, kIndices);
  RequireShape(args.top_k, draws);
  RequireDtype(args.top_p, kFloats);
  RequireShape(args.top_p, draws);
  if (args.filter_apply_order != "top_k_first" &&
      args.filter_apply_order != "joint") {
    ThrowInvalid("filter_apply_order is '", args.filter_apply_order,
                 "', but must be 'top_k_first' or 'joint'");
  }
  if (args.offset.value_or(0) < 0)
    ThrowInvalid("offset is ", *args.offset, ", but must not be negative");
  results.Require(args.out, draws, DataType::kInt32);
}

}  // namespace infini::ops
