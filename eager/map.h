// Operators that are built on functors need no kernels of their own: each comes
// down to a Map, which every family knows how to run.
#ifndef EAGER_MAP_H_
#define EAGER_MAP_H_

#include <optional>

#include "eager/call.h"
#include "eager/functors.h"

namespace infini::ops {

// out = functor(a, b, parameter), broadcast, in out's compute type.
struct Map {
  Functor functor;
  Operand a;
  Operand b;  // Absent if the functor is unary, or takes `b_number`.
  Operand out;
  std::optional<Scalar> b_number = std::nullopt;
  std::optional<Scalar> parameter = std::nullopt;

  bool may_divide_by_zero() const {
    return (functor == Functor::kDivTrunc || functor == Functor::kDivFloor) &&
           b && rt::IsInteger(out->dtype()) && out->numel() > 0;
  }
};

namespace cpu {
void PrepareMap(const Map& map, Kernel& kernel);
}
namespace gpu {
void PrepareMap(const Map& map, Kernel& kernel);
}

}  // namespace infini::ops

#endif  // EAGER_MAP_H_
