#ifndef EAGER_OPS_SOFTMAX_H_
#define EAGER_OPS_SOFTMAX_H_

#include <cstddef>
#include <cstdint>

#include "eager/ops/operators.h"

namespace infini::ops {

// In each matrix of `height` rows, the last row sees all columns and every
// other one fewer than the next. So a height of 1 hides nothing.
struct CausalMask {
  INFINI_HOST_DEVICE std::size_t VisibleIn(std::size_t row,
                                           std::size_t width) const {
    return width - (height - 1 - row % height);
  }

  std::size_t height = 1;
};

// softmax, log_softmax and causal_softmax, as the one operation that kernels
// implement.
struct SoftmaxProblem {
  explicit SoftmaxProblem(const SoftmaxArgs& args)
      : input(args.input), out(args.out), dim(args.dim) {}
  explicit SoftmaxProblem(const LogSoftmaxArgs& args)
      : input(args.input), out(args.out), dim(args.dim), takes_log(true) {}
  explicit SoftmaxProblem(const CausalSoftmaxArgs& args)
      : input(args.input), out(args.out), mask{args.input->size(-2)} {}

  Operand input;
  Operand out;
  std::int64_t dim = -1;
  bool takes_log = false;
  CausalMask mask;
};

namespace cpu {
void Prepare(const SoftmaxProblem& softmax, Kernel& kernel);
}
namespace gpu {
void Prepare(const SoftmaxProblem& softmax, Kernel& kernel);
}

}  // namespace infini::ops

#endif  // EAGER_OPS_SOFTMAX_H_
