// The inner loops of attention.
#ifndef EAGER_CPU_SIMD_ATTENTION_H_
#define EAGER_CPU_SIMD_ATTENTION_H_

#include <cstddef>

#include "infini/ops/types.h"

namespace infini::ops::cpu {

struct AttentionRoutines {
  // out = out * keep + the sum of weights[i] * rows[i], in order of i.
  void (*blend_rows)(float* out, float keep, const float* weights,
                     const void* const* rows, std::size_t count,
                     std::size_t width);
};
const AttentionRoutines& FindAttentionRoutines(DataType dtype);

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_SIMD_ATTENTION_H_
