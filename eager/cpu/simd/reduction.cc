#include "eager/cpu/simd/reduction.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "eager/core/order.h"
#include "eager/cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eager/cpu/simd/reduction.cc"
#include <hwy/foreach_target.h>

#include "eager/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {
namespace {

template <typename Term>
using SumTag = hn::ScalableTag<SumOf<Term>>;

template <typename Term>
HWY_INLINE auto AddTerms(hn::Vec<SumTag<Term>> sums, const Term* terms) {
  const SumTag<Term> wide;
  const auto loaded = hn::LoadU(hn::Rebind<Term, SumTag<Term>>(), terms);
  if constexpr (std::is_same_v<Term, float>) {
    // On AMD's cores a plain addition would wait for the units that convert.
    return hn::MulAdd(hn::PromoteTo(wide, loaded), hn::Set(wide, 1), sums);
  } else {
    return sums + loaded;
  }
}

template <typename Term>
SumOf<Term> SumAlong(const Term* terms, std::size_t count) {
  SumOf<Term> total = 0;
  if (count <= kPartialSums) {
    for (std::size_t i = 0; i < count; ++i) total += terms[i];
    return total;
  }
  constexpr SumTag<Term> kWide;
  constexpr std::size_t kStep = hn::MaxLanes(kWide);
  constexpr std::size_t kVectors = kPartialSums / kStep;
  hn::Vec<SumTag<Term>> sums[kVectors];
  INFINI_UNROLL for (auto& sum : sums) sum = hn::Zero(kWide);
  for (; count >= kPartialSums; count -= kPartialSums, terms += kPartialSums) {
    INFINI_UNROLL for (std::size_t i = 0; i < kVectors; ++i) {
      sums[i] = AddTerms(sums[i], terms + i * kStep);
    }
  }
  SumOf<Term> partials[kPartialSums];
  INFINI_UNROLL for (std::size_t i = 0; i < kVectors; ++i) {
    hn::StoreU(sums[i], kWide, partials + i * kStep);
  }
  for (std::size_t i = 0; i < count; ++i) total += partials[i] + terms[i];
  for (std::size_t i = count; i < kPartialSums; ++i) total += partials[i];
  return total;
}

template <typename Term>
void SumAcross(SumOf<Term>* sums, Span<const Term*> lines, std::size_t width) {
  constexpr SumTag<Term> kWide;
  constexpr std::size_t kStep = hn::MaxLanes(kWide);
  constexpr std::size_t kVectors = 4;
  std::size_t i = 0;
  for (; i + kVectors * kStep <= width; i += kVectors * kStep) {
    hn::Vec<SumTag<Term>> held[kVectors];
    INFINI_UNROLL for (std::size_t j = 0; j < kVectors; ++j) {
      held[j] = hn::LoadU(kWide, sums + i + j * kStep);
    }
    for (const Term* line : lines) {
      INFINI_UNROLL for (std::size_t j = 0; j < kVectors; ++j) {
        held[j] = AddTerms(held[j], line + i + j * kStep);
      }
    }
    INFINI_UNROLL for (std::size_t j = 0; j < kVectors; ++j) {
      hn::StoreU(held[j], kWide, sums + i + j * kStep);
    }
  }
  for (const Term* line : lines) {
    for (std::size_t j = i; j < width; ++j) sums[j] += line[j];
  }
}

// Below, only float32 has vector code. Other terms all take the scalar tail.

template <bool kLargest, typename Term>
Term ExtremeAlong(const Term* terms, std::size_t count) {
  Term best = terms[0];
  std::size_t i = 0;
  if constexpr (std::is_same_v<Term, float>) {
    const auto better = [](Floats a, Floats b) HWY_ATTR {
      return kLargest ? hn::Max(a, b) : hn::Min(a, b);
    };
    Floats bests = Splat(best);
    auto any_nan = hn::IsNaN(bests);
    for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
      const Floats a = Load(terms + i);
      const Floats b = Load(terms + i + kLanes);
      bests = better(bests, better(a, b));
      any_nan = hn::Or(any_nan, hn::Or(hn::IsNaN(a), hn::IsNaN(b)));
    }
    if (!hn::AllFalse(kFloats, any_nan)) return NAN;
    best = kLargest ? LargestLane(bests) : -LargestLane(hn::Neg(bests));
  }
  for (; i < count; ++i)
    best = Beats(terms[i], best, kLargest) ? terms[i] : best;
  return best;
}

template <typename Term>
std::size_t FindExtreme(const Term* terms, std::size_t count, Term extreme) {
  std::size_t i = 0;
  if constexpr (std::is_same_v<Term, float>) {
    for (; i + kLanes <= count; i += kLanes) {
      const Floats next = Load(terms + i);
      const auto found = hn::Or(next == Splat(extreme), hn::IsNaN(next));
      if (!hn::AllFalse(kFloats, found))
        return i + hn::FindFirstTrue(kFloats, found);
    }
  }
  while (terms[i] != extreme && !std::isnan(terms[i])) ++i;
  return i;
}

template <bool kLargest, typename Term>
void ExtremeAcross(Term* best, std::int32_t* found_in, Span<const Term*> lines,
                   std::size_t width, std::int32_t first_line) {
  std::size_t i = 0;
  if constexpr (std::is_same_v<Term, float>) {
    for (; i + kLanes <= width; i += kLanes) {
      Floats bests = Load(best + i);
      auto numbers = hn::LoadU(kInts, found_in + i);
      auto number = hn::Set(kInts, first_line);
      for (const float* line : lines) {
        const Floats next = Load(line + i);
        const auto stays =
            hn::Or(kLargest ? next <= bests : next >= bests, hn::IsNaN(bests));
        bests = hn::IfThenElse(stays, bests, next);
        numbers = hn::IfThenElse(hn::RebindMask(kInts, stays), numbers, number);
        number += hn::Set(kInts, 1);
      }
      Store(bests, best + i);
      hn::StoreU(numbers, kInts, found_in + i);
    }
  }
  for (const Term* line : lines) {
    for (std::size_t j = i; j < width; ++j) {
      if (!Beats(line[j], best[j], kLargest)) continue;
      best[j] = line[j];
      found_in[j] = first_line;
    }
    ++first_line;
  }
}

template <typename Term>
SumRoutines<Term> FindSums() {
  return {&SumAlong<Term>, &SumAcross<Term>};
}

template <typename Term>
ExtremeRoutines<Term> FindExtremes(bool largest) {
  return {largest ? &ExtremeAlong<true, Term> : &ExtremeAlong<false, Term>,
          &FindExtreme<Term>,
          largest ? &ExtremeAcross<true, Term> : &ExtremeAcross<false, Term>};
}

std::size_t CountLanes() {
  static_assert(kLanes <= kMaxFloatsInAVector);
  return kLanes;
}

}  // namespace
}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::cpu {

template <typename Term>
SumRoutines<Term> FindSumRoutines() {
  return INFINI_SIMD_DISPATCH(FindSums<Term>)();
}
template SumRoutines<float> FindSumRoutines();
template SumRoutines<double> FindSumRoutines();
template SumRoutines<std::uint64_t> FindSumRoutines();

template <typename Term>
ExtremeRoutines<Term> FindExtremeRoutines(bool largest) {
  return INFINI_SIMD_DISPATCH(FindExtremes<Term>)(largest);
}
template ExtremeRoutines<float> FindExtremeRoutines(bool);
template ExtremeRoutines<double> FindExtremeRoutines(bool);
template ExtremeRoutines<std::int64_t> FindExtremeRoutines(bool);
template ExtremeRoutines<std::uint64_t> FindExtremeRoutines(bool);

std::size_t FloatsInAVector() { return INFINI_SIMD_DISPATCH(CountLanes)(); }

}  // namespace infini::ops::cpu
#endif
