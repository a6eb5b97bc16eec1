#include "eager/ops/norm.h"
#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"

namespace infini::ops {
namespace {

// `input` has the shape of the rows.
void CheckNormOf(const Operand& input, const NormProblem& norm,
                 const char* eps_name = "eps") {
  RequireRank(input, 1, kMaxRank);
  RequireDtype(input, kNarrowFloats);
  for (const Operand& operand : {norm.weight, norm.bias}) {
    RequireDtype(operand, kNarrowFloats);
    RequireShape(operand, {&input->shape().back(), 1});
  }
  if (!(norm.eps >= 0))
    ThrowInvalid(eps_name, " is ", norm.eps, ", but must not be negative");
}

void CheckResidualNorm(const ResidualNormProblem& call, const char* eps_name) {
  CheckNormOf(call.input, call.norm, eps_name);
  RequireSameDtype(call.residual, call.input);
  RequireShape(call.residual, call.input->shape());
}

}  // namespace

void Check(const NormProblem& norm, Results& results) {
  CheckNormOf(norm.input, norm);
  results.Require(norm.out, norm.input->shape(), norm.input->dtype());
}

void Check(const AddRmsNormArgs& args, Results& results) {
  CheckResidualNorm(ResidualNormProblem(args), "eps");
  for (const Operand& result : {args.out, args.residual_out})
    results.Require(result, args.input->shape(), args.input->dtype());
}

void Check(const FusedAddRmsNormArgs& args, Results& /*results*/) {
  CheckResidualNorm(ResidualNormProblem(args), "epsilon");
}

}  // namespace infini::ops
