#include <algorithm>

#include "eager/checks/common.h"
#include "eager/operators.h"

namespace infini::ops {
namespace {

void CheckNorm(const Operand& input, const Operand& weight, const Operand& bias,
               double eps, const Operand& out, Results& results) {
  RequireRank(input, 1, kMaxRank);
  for (const Operand& operand : {weight, bias}) {
    RequireDtype(operand, kNarrowFloats);
    RequireShape(operand, {&input->shape().back(), 1});
  }
  if (!(eps >= 0)) Refuse("eps is ", eps, ", but must not be negative");
  CheckMap(input, out, kNarrowFloats, results);
}

// As in PyTorch, a tensor of rank 0 has one axis to reduce.
std::size_t ReducedAxis(std::int64_t dim, const Tensor& input) {
  return ResolveAxis(dim, std::max<std::size_t>(input.ndim(), 1));
}

}  // namespace

void Check(const RmsNormArgs& args, Results& results) {
  CheckNorm(args.input, args.weight, Operand(), args.eps, args.out, results);
}

void Check(const LayerNormArgs& args, Results& results) {
  CheckNorm(args.input, args.weight, args.bias, args.eps, args.out, results);
}

void Check(const SoftmaxArgs& args, Results& results) {
  RequireDtype(args.input, kNarrowFloats);
  ReducedAxis(args.dim, *args.input);
  const DataType dtype = args.dtype.value_or(args.input->dtype());
  if (!kNarrowFloats.Has(dtype)) {
    RefuseUnsupported("dtype is ", dtype, ", but must be ",
                      kNarrowFloats.description);
  }
  results.Require(args.out, args.input->shape(), dtype);
}

void Check(const ArgmaxArgs& args, Results& results) {
  const std::size_t reduced = ReducedAxis(args.dim.value_or(0), *args.input);
  Shape shape;
  for (std::size_t axis = 0; axis < args.input->ndim(); ++axis) {
    const std::size_t extent = args.input->shape()[axis];
    if (args.dim && axis != reduced) {
      shape.push_back(extent);
    } else if (extent == 0) {
      Refuse("input has shape ", args.input->shape(),
             ", and an empty axis has no maximum");
    } else if (args.keepdim) {
      shape.push_back(1);
    }
  }
  results.Require(args.out, shape, DataType::kInt64);
}

}  // namespace infini::ops
