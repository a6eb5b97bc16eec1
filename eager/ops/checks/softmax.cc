#include "eager/core/row_loops.h"
#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"

namespace infini::ops {
namespace {

template <typename Args>
void CheckSoftmax(const Args& args, Results& results) {
  RequireDtype(args.input, kNarrowFloats);
  ResolveDim(args.dim, args.input->ndim());
  const DataType dtype = args.dtype.value_or(args.input->dtype());
  results.Require(args.out, args.input->shape(),
                  ResultDtype(kNarrowFloats, dtype));
}

}  // namespace

void Check(const SoftmaxArgs& args, Results& results) {
  CheckSoftmax(args, results);
}

void Check(const LogSoftmaxArgs& args, Results& results) {
  CheckSoftmax(args, results);
}

void Check(const CausalSoftmaxArgs& args, Results& results) {
  RequireRank(args.input, 2, kMaxRank);
  if (args.input->size(-2) > args.input->size(-1)) {
    ThrowInvalid("input has shape ", args.input->shape(),
                 ", but must not have more rows than columns");
  }
  RequireDtype(args.input, kNarrowFloats);
  results.Require(args.out, args.input->shape(), args.input->dtype());
}

}  // namespace infini::ops
