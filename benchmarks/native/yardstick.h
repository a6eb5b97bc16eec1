#ifndef BENCHMARKS_NATIVE_YARDSTICK_H_
#define BENCHMARKS_NATIVE_YARDSTICK_H_

inline constexpr int kCallElements = 16;

// The baseline cost of a call. In its own file, so it is never inlined.
void Yardstick(const float* a, const float* b, float* out);

#endif  // BENCHMARKS_NATIVE_YARDSTICK_H_
