// Operators that are built on functors need no kernels of their own: each is
// lowered to a Map, which every back end knows how to run.
#ifndef EAGER_OPS_ELEMENTWISE_H_
#define EAGER_OPS_ELEMENTWISE_H_

#include <array>
#include <cstddef>
#include <optional>

#include "eager/core/call.h"
#include "eager/core/loop_nest.h"
#include "eager/ops/functor_list.h"

namespace infini::ops {

inline constexpr std::size_t kMapInputs = 3;

// These trap on a divisor of 0, so kernels look for one first.
constexpr bool IsIntegerDivision(Functor functor, DataType compute) {
  return rt::IsInteger(compute) &&
         (functor == Functor::kDivTrunc || functor == Functor::kDivFloor ||
          functor == Functor::kFmod || functor == Functor::kRemainder);
}

// A tensor or a number. Neither, where the functor takes fewer operands.
struct MapInput {
  Operand tensor;
  std::optional<Scalar> number = std::nullopt;

  explicit operator bool() const { return tensor || number; }
  // The same, with a number rounded as if it were an element of `dtype`.
  MapInput RoundedTo(DataType dtype) const;
};

// out = functor(inputs), broadcast. The inputs are cast to `compute`, and the
// functor's result to out's dtype.
struct Map {
  Functor functor;
  DataType compute;
  Operand out;
  std::array<MapInput, kMapInputs> inputs;

  bool may_divide_by_zero() const {
    return IsIntegerDivision(functor, compute) && inputs[1].tensor &&
           out->numel() > 0;
  }
  // Over `out`, and then the inputs.
  LoopNest<1 + kMapInputs> Loops() const;
};

// What an operator that is declared with `@elementwise` gives.
enum class Gives {
  kSame,   // Its inputs' dtype.
  kFloat,  // That, or float32 for integers and bool.
  kTruth,  // Bool.
  kLogic,  // Bool, from inputs that may differ in dtype.
};

// The arguments of such an operator.
struct PlainMap {
  explicit PlainMap(const Call& call);
  PlainMap(const Operand& input, const MapInput& other, const Operand& out)
      : input(input), other(other), out(out) {}

  // The dtype in which the inputs meet.
  DataType CommonType(Gives gives) const;
  Map With(Functor functor, Gives gives = Gives::kSame) const;

  Operand input;
  MapInput other;
  Operand out;
};

namespace cpu {
void PrepareMap(const Map& map, Kernel& kernel);
}
namespace gpu {
void PrepareMap(const Map& map, Kernel& kernel);
}

}  // namespace infini::ops

#endif  // EAGER_OPS_ELEMENTWISE_H_
