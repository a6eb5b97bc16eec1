#include <algorithm>

#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"
#include "infini/ops/views.h"

namespace infini::ops {
namespace {

ShapeView BatchShape(const Tensor& tensor) {
  return tensor.shape().first(tensor.ndim() -
                              std::min<std::size_t>(tensor.ndim(), 2));
}

void CheckMatmul(const Operand& a, const Operand& b, const Operand& out,
                 Results& results) {
  for (const Operand& operand : {a, b}) {
    RequireDtype(operand, kNarrowFloats);
    RequireRank(operand, 1, kMaxRank);
  }
  const std::size_t k_size = b->size(b->ndim() == 1 ? -1 : -2);
  if (a->size(-1) != k_size) {
    ThrowInvalid(a.name(), " has shape ", a->shape(), " and ", b.name(), " ",
                 b->shape(), ": inner extents ", a->size(-1), " and ", k_size,
                 " differ");
  }
  Shape shape = BroadcastShapes(BatchShape(*a), BatchShape(*b), a, b);
  if (a->ndim() > 1) shape.push_back(a->size(-2));
  if (b->ndim() > 1) shape.push_back(b->size(-1));
  results.Require(out, shape, a->dtype());
}

}  // namespace

void Check(const LinearArgs& args, Results& results) {
  for (const Operand& operand : {args.input, args.weight, args.bias})
    RequireDtype(operand, kNarrowFloats);
  RequireRank(args.input, 1, kMaxRank);
  RequireRank(args.weight, 2);
  if (args.input->size(-1) != args.weight->size(1)) {
    ThrowInvalid("input has shape ", args.input->shape(), " and weight ",
                 args.weight->shape(), ": their last extents differ");
  }
  RequireShape(args.bias, args.weight->shape().first(1));
  Shape shape(args.input->shape());
  shape.back() = args.weight->size(0);
  results.Require(args.out, shape, args.input->dtype());
}

void Check(const MatmulArgs& args, Results& results) {
  CheckMatmul(args.input, args.other, args.out, results);
}

void Check(const GemmArgs& args, Results& results) {
  if (args.c) ThrowUnsupported("c is not supported; add it to the result");
  RequireRank(args.a, 2, 3);
  RequireRank(args.b, 2, 3);
  const Tensor a =
      args.trans_a.value_or(false) ? Transpose(*args.a, -1, -2) : *args.a;
  const Tensor b =
      args.trans_b.value_or(false) ? Transpose(*args.b, -1, -2) : *args.b;
  CheckMatmul(args.a.As(a), args.b.As(b), args.y, results);
}

}  // namespace infini::ops
