#ifndef EAGER_CPU_SIMD_STREAM_H_
#define EAGER_CPU_SIMD_STREAM_H_

#include "eager/cpu/simd/routines.h"

namespace infini::ops::cpu {

// Copies one plain array to another without first reading that into the cache.
ConvertRoutine FindStreamRoutine();

// Until this, other threads may not see what the calling one has streamed.
void FinishStreaming();

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_SIMD_STREAM_H_
