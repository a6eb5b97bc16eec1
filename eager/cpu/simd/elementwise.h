// The inner loop of each functor, compiled once per instruction set.
#ifndef EAGER_CPU_SIMD_ELEMENTWISE_H_
#define EAGER_CPU_SIMD_ELEMENTWISE_H_

#include <cstddef>

#include "eager/ops/functor_list.h"
#include "infini/ops/types.h"

namespace infini::ops::cpu {

// out[i] = functor(a[i], b[i], c[i]), with as many of those as the functor
// takes; the others are not read. `out` may be one of them. No element's result
// depends on its position.
using MapRoutine = void (*)(void* out, const void* a, const void* b,
                            const void* c, std::size_t count);
// Null if the functor does not support the type.
MapRoutine FindMapRoutine(Functor functor, DataType compute_type);

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_SIMD_ELEMENTWISE_H_
