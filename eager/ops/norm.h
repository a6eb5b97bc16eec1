#ifndef EAGER_NORM_H_
#define EAGER_NORM_H_

#include "eager/ops/operators.h"

namespace infini::ops {

// rms_norm and layer_norm, as the one operation that kernels implement.
struct NormProblem {
  explicit NormProblem(const RmsNormArgs& args)
      : input(args.input), weight(args.weight), out(args.out), eps(args.eps) {}
  explicit NormProblem(const LayerNormArgs& args)
      : input(args.input),
        weight(args.weight),
        bias(args.bias),
        out(args.out),
        eps(args.eps),
        centers(true) {}

  // For any operator of Family::kNorm.
  static NormProblem Of(const Call& call) {
    return &call.op() == &kRmsNorm ? NormProblem(ReadRmsNorm(call))
                                   : NormProblem(ReadLayerNorm(call));
  }

  Operand input;
  Operand weight;
  Operand bias;
  Operand out;
  double eps;
  bool centers = false;  // Whether the mean is subtracted first.
};

// add_rms_norm and fused_add_rms_norm, as the one operation that kernels
// implement. They are not of Family::kNorm, whose calls write one tensor.
struct ResidualNormProblem {
  explicit ResidualNormProblem(const AddRmsNormArgs& args)
      : input(args.input),
        residual(args.residual),
        norm(RmsNormArgs{args.residual_out, args.weight,
                         args.eps.value_or(1e-6), args.out}),
        rounds(args.input->dtype() == DataType::kFloat32) {}
  explicit ResidualNormProblem(const FusedAddRmsNormArgs& args)
      : input(args.input),
        residual(args.residual),
        norm(RmsNormArgs{args.residual, args.weight, args.epsilon,
                         args.input}) {}

  Operand input;
  Operand residual;
  NormProblem norm;  // Its input is where the sum is stored.
  // Whether the norm is of the sum as it is stored, or as it is in float32.
  bool rounds = true;
};

void Check(const NormProblem& norm, Results& results);

namespace cpu {
void Prepare(const NormProblem& norm, Kernel& kernel);
void Prepare(const ResidualNormProblem& call, Kernel& kernel);
}  // namespace cpu
namespace gpu {
void Prepare(const NormProblem& norm, Kernel& kernel);
void Prepare(const ResidualNormProblem& call, Kernel& kernel);
}  // namespace gpu

}  // namespace infini::ops

#endif  // EAGER_NORM_H_
