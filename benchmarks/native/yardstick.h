#ifndef BENCHMARKS_NATIVE_YARDSTICK_H_
#define BENCHMARKS_NATIVE_YARDSTICK_H_

inline constexpr int kCallElements = 16;

// The least that a call could cost. In its own file, so it is never inlined.
void Yardstick(const float* a, const float* b, float* out);

#endif  // BENCHMARKS_NATIVE_YARDSTICK_H_
