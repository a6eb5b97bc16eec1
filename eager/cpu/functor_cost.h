#ifndef EAGER_CPU_FUNCTOR_COST_H_
#define EAGER_CPU_FUNCTOR_COST_H_

#include <cstddef>

#include "eager/functors.h"

namespace infini::ops::cpu {

// In kChunkCost's unit. An exponential is several times an addition.
constexpr std::size_t CostOf(Functor functor) {
  switch (functor) {
    case Functor::kAdd:
    case Functor::kAddScaled:
    case Functor::kSub:
    case Functor::kSubScaled:
    case Functor::kMul:
    case Functor::kRelu:
      return 1;
    default:
      return 4;
  }
}

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_FUNCTOR_COST_H_
