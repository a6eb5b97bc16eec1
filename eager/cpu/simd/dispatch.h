// Choosing among the copies of a function that Highway compiled.
#ifndef EAGER_CPU_SIMD_DISPATCH_H_
#define EAGER_CPU_SIMD_DISPATCH_H_

#include <array>
#include <atomic>
#include <cstddef>

namespace infini::ops::cpu {

// Our own choice, because Highway's is shared by the whole process.
extern std::atomic<std::size_t> active_target;

// Extensions that Highway 1.0 does not tell apart. They change no result.
bool HasAvxVnni();
bool HasAvx512Vnni();
bool HasNeonDotProduct();

template <typename Function>
using PerTarget = std::array<Function*, 4>;

}  // namespace infini::ops::cpu

// The copy of `function` for the active instruction set.
#define INFINI_SIMD_DISPATCH(function)                                        \
  [] {                                                                        \
    static constexpr PerTarget<decltype(HWY_STATIC_DISPATCH(function))>       \
        kCopies = {HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function),      \
                   HWY_CHOOSE_NEON(function), HWY_CHOOSE_FALLBACK(function)}; \
    return kCopies[active_target.load(std::memory_order_relaxed)];            \
  }()

#endif  // EAGER_CPU_SIMD_DISPATCH_H_
