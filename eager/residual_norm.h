#ifndef EAGER_RESIDUAL_NORM_H_
#define EAGER_RESIDUAL_NORM_H_

#include "eager/ops/norm.h"

namespace infini::ops {

// add_rms_norm and fused_add_rms_norm, as the one operation that kernels
// implement. They are not of Family::kNorm, whose calls write one tensor.
struct ResidualNorm {
  explicit ResidualNorm(const AddRmsNormArgs& args)
      : input(args.input),
        residual(args.residual),
        norm(RmsNormArgs{args.residual_out, args.weight,
                         args.eps.value_or(1e-6), args.out}),
        rounds(args.input->dtype() == DataType::kFloat32) {}
  explicit ResidualNorm(const FusedAddRmsNormArgs& args)
      : input(args.input),
        residual(args.residual),
        norm(RmsNormArgs{args.residual, args.weight, args.epsilon,
                         args.input}) {}

  Operand input;
  Operand residual;
  Norm norm;  // Its input is where the sum is stored.
  // Whether the norm is of the sum as it is stored, or as it is in float32.
  bool rounds = true;
};

namespace cpu {
void Prepare(const ResidualNorm& call, Kernel& kernel);
}
namespace gpu {
void Prepare(const ResidualNorm& call, Kernel& kernel);
}

}  // namespace infini::ops

#endif  // EAGER_RESIDUAL_NORM_H_
