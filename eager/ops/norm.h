#ifndef EAGER_NORM_H_
#define EAGER_NORM_H_

#include "eager/ops/operators.h"

namespace infini::ops {

// rms_norm and layer_norm, as the one operation that kernels implement.
struct Norm {
  explicit Norm(const RmsNormArgs& args)
      : input(args.input), weight(args.weight), out(args.out), eps(args.eps) {}
  explicit Norm(const LayerNormArgs& args)
      : input(args.input),
        weight(args.weight),
        bias(args.bias),
        out(args.out),
        eps(args.eps),
        centers(true) {}

  // For any operator of Family::kNorm.
  static Norm Of(const Call& call) {
    return &call.op() == &kRmsNorm ? Norm(ReadRmsNorm(call))
                                   : Norm(ReadLayerNorm(call));
  }

  Operand input;
  Operand weight;
  Operand bias;
  Operand out;
  double eps;
  bool centers = false;  // Whether the mean is taken off first.
};

namespace cpu {
void Prepare(const Norm& norm, Kernel& kernel);
}
namespace gpu {
void Prepare(const Norm& norm, Kernel& kernel);
}

}  // namespace infini::ops

#endif  // EAGER_NORM_H_
