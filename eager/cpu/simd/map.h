// The inner loop of each functor, compiled once per instruction set.
#ifndef EAGER_CPU_SIMD_MAP_H_
#define EAGER_CPU_SIMD_MAP_H_

#include <cstddef>

#include "eager/functors.h"
#include "eager/numbers.h"

namespace infini::ops::cpu {

// out[i] = functor(a[i], b[i], parameter), with as many of those as the functor
// takes. `out` may be `a` or `b`. No element's bits depend on its position.
using MapRoutine = void (*)(void* out, const void* a, const void* b,
                            std::size_t count, Element parameter);
MapRoutine FindMapRoutine(Functor functor, DataType compute_type);

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_SIMD_MAP_H_
