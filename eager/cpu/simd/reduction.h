// The inner loops of reductions. Each comes as one that goes along the terms of
// a result, and one that takes a few lines of terms across many results.
#ifndef EAGER_CPU_SIMD_REDUCTION_H_
#define EAGER_CPU_SIMD_REDUCTION_H_

#include <cstddef>
#include <cstdint>

#include "eager/ops/reduction.h"

namespace infini::ops::cpu {

// Eight AVX2 vectors of float64, enough to hide the latency of an addition.
inline constexpr std::size_t kPartialSums = 32;

// For float, double and uint64_t.
template <typename Term>
struct SumRoutines {
  // Term i goes to partial sum i % kPartialSums. Then those are added in order.
  SumOf<Term> (*along)(const Term* terms, std::size_t count);
  // sums[i] += line[i], for each line in order.
  void (*across)(SumOf<Term>* sums, Span<const Term*> lines, std::size_t width);
};
template <typename Term>
SumRoutines<Term> FindSumRoutines();

// For float, double, int64_t and uint64_t.
template <typename Term>
struct ExtremeRoutines {
  // NaN if there is one. Of two zeros, either.
  Term (*along)(const Term* terms, std::size_t count);
  // The index of the first term that is NaN or `extreme`. There must be one.
  std::size_t (*find)(const Term* terms, std::size_t count, Term extreme);
  // Where line[i] Beats best[i], it takes its place, and found_in[i] becomes
  // the line's number. Those count from `first_line`.
  void (*across)(Term* best, std::int32_t* found_in, Span<const Term*> lines,
                 std::size_t width, std::int32_t first_line);
};
template <typename Term>
ExtremeRoutines<Term> FindExtremeRoutines(bool largest);

// RowRoutines::exp keeps this many partial sums, which end as RowRoutines::sum
// of them would.
std::size_t FloatsInAVector();
inline constexpr std::size_t kMaxFloatsInAVector = 16;

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_SIMD_REDUCTION_H_
