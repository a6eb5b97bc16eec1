// Norms and softmax.
#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"
#include "eager/ops/norm.h"
#include "eager/core/row_loops.h"

namespace infini::ops {
namespace {

// `input` has the shape of the rows.
void CheckNormOf(const Operand& input, const Norm& norm,
                 const char* eps_name = "eps") {
  RequireRank(input, 1, kMaxRank);
  RequireDtype(input, kNarrowFloats);
  for (const Operand& operand : {norm.weight, norm.bias}) {
    RequireDtype(operand, kNarrowFloats);
    RequireShape(operand, {&input->shape().back(), 1});
  }
  if (!(norm.eps >= 0))
    Refuse(eps_name, " is ", norm.eps, ", but must not be negative");
}

void CheckNorm(const Norm& norm, Results& results) {
  CheckNormOf(norm.input, norm);
  results.Require(norm.out, norm.input->shape(), norm.input->dtype());
}

void CheckResidualNorm(const ResidualNorm& call, const char* eps_name) {
  CheckNormOf(call.input, call.norm, eps_name);
  RequireSameDtype(call.residual, call.input);
  RequireShape(call.residual, call.input->shape());
}

template <typename Args>
void CheckSoftmax(const Args& args, Results& results) {
  RequireDtype(args.input, kNarrowFloats);
  ResolveDim(args.dim, args.input->ndim());
  const DataType dtype = args.dtype.value_or(args.input->dtype());
  results.Require(args.out, args.input->shape(),
                  ResultDtype(kNarrowFloats, dtype));
}

}  // namespace

void Check(const RmsNormArgs& args, Results& results) {
  CheckNorm(Norm(args), results);
}

void Check(const LayerNormArgs& args, Results& results) {
  CheckNorm(Norm(args), results);
}

void Check(const AddRmsNormArgs& args, Results& results) {
  CheckResidualNorm(ResidualNorm(args), "eps");
  for (const Operand& result : {args.out, args.residual_out})
    results.Require(result, args.input->shape(), args.input->dtype());
}

void Check(const FusedAddRmsNormArgs& args, Results& /*results*/) {
  CheckResidualNorm(ResidualNorm(args), "epsilon");
}

void Check(const SoftmaxArgs& args, Results& results) {
  CheckSoftmax(args, results);
}

void Check(const LogSoftmaxArgs& args, Results& results) {
  CheckSoftmax(args, results);
}

void Check(const CausalSoftmaxArgs& args, Results& results) {
  RequireRank(args.input, 2, kMaxRank);
  if (args.input->size(-2) > args.input->size(-1)) {
    Refuse("input has shape ", args.input->shape(),
           ", but must not have more rows than columns");
  }
  RequireDtype(args.input, kNarrowFloats);
  results.Require(args.out, args.input->shape(), args.input->dtype());
}

}  // namespace infini::ops
