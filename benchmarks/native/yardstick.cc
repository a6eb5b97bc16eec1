#include "benchmarks/native/yardstick.h"

void Yardstick(const float* __restrict a, const float* __restrict b,
               float* __restrict out) {
  for (int i = 0; i < kCallElements; ++i) out[i] = a[i] + b[i];
}
