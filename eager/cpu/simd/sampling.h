// The inner loop of sample.
#ifndef EAGER_CPU_SIMD_SAMPLING_H_
#define EAGER_CPU_SIMD_SAMPLING_H_

#include <cstddef>

namespace infini::ops::cpu {

// weights = exp((logits - max) * scale), where `max` is finite and no logit is
// larger. Returns their sum.
using WeighRoutine = float (*)(float* weights, const float* logits,
                               std::size_t count, float max, float scale);
WeighRoutine FindWeighRoutine();

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_SIMD_SAMPLING_H_
