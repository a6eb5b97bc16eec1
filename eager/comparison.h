// What the comparisons mean, for kernels of every family.
#ifndef EAGER_COMPARISON_H_
#define EAGER_COMPARISON_H_

#include <optional>

#include "eager/loop_nest.h"
#include "eager/map_operators.h"

namespace infini::ops {

// For which outcomes of comparing two numbers a result is true.
struct Relation {
  template <typename T>
  INFINI_HOST_DEVICE bool Holds(T a, T b) const {
    // Without branches, so that loops become vector code.
    return ((less & (a < b)) | (equal & (a == b)) | (greater & (a > b))) !=
           negated;
  }

  bool less = false;
  bool equal = false;
  bool greater = false;
  bool negated = false;  // The only way to be true for NaN.
};

// Any of the six operators, so that each family needs one kernel.
struct Comparison {
  explicit Comparison(const EqArgs& args) : Comparison(args, {.equal = true}) {}
  explicit Comparison(const NeArgs& args)
      : Comparison(args, {.equal = true, .negated = true}) {}
  explicit Comparison(const LtArgs& args) : Comparison(args, {.less = true}) {}
  explicit Comparison(const LeArgs& args)
      : Comparison(args, {.less = true, .equal = true}) {}
  explicit Comparison(const GtArgs& args)
      : Comparison(args, {.greater = true}) {}
  explicit Comparison(const GeArgs& args)
      : Comparison(args, {.equal = true, .greater = true}) {}

  template <typename Args>
  Comparison(const Args& args, Relation relation)
      : relation(relation),
        input(args.input),
        other(args.other),
        other_number(args.other_number),
        out(args.out) {}

  LoopNest<3> Loops() const {
    return LoopNest<3>::InMemoryOrder(
        {&*out, &*input, other ? &*other : nullptr});
  }

  Relation relation;
  Operand input;
  Operand other;
  std::optional<Scalar> other_number;
  Operand out;
};

namespace cpu {
void Prepare(const Comparison& call, Kernel& kernel);
}
namespace gpu {
void Prepare(const Comparison& call, Kernel& kernel);
}

}  // namespace infini::ops

#endif  // EAGER_COMPARISON_H_
