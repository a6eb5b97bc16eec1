// The two kinds of reduction: summing terms, and selecting one (min or max).
// Each keeps a State per result, and accumulates up to kRunLength terms into
// it, either Along a row or Across a band. The two are bitwise equal.
#ifndef EAGER_CPU_FOLDS_H_
#define EAGER_CPU_FOLDS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "eager/core/order.h"
#include "eager/cpu/bands.h"
#include "eager/cpu/runs.h"
#include "eager/cpu/simd/reduction.h"
#include "eager/ops/reduction.h"

namespace infini::ops::cpu {

// A piece of a band.
template <typename Term>
struct Lines {
  // Calls `visit(lines, number)` on every `step`th line from `number` on, a few
  // at a time, so that routines can keep their states in registers.
  template <typename Visitor>
  void ForEachFew(std::size_t number, std::size_t step,
                  const Visitor& visit) const {
    constexpr std::size_t kFew = 8;
    alignas(kAlignment) Term buffers[kFew][Bands::kMaxWidth];
    const Term* lines[kFew];
    for (; number < count; number += kFew * step) {
      std::size_t read = 0;
      for (std::size_t i = number; read < kFew && i < count;
           i += step, ++read) {
        lines[read] =
            reader.Read(Advance(first, i, stride), 0, width, buffers[read]);
      }
      visit(Span<const Term*>(lines, read), number);
    }
  }

  RunReader reader;
  const std::byte* first;
  std::ptrdiff_t stride;  // From line to line.
  std::size_t count;
  std::size_t width;
};

template <typename T>
class Adding {
 public:
  using Term = T;
  using State = SumOf<Term>;

  Adding(const ReductionProblem& call, const ReductionLoops& loops)
      : routines_(FindSumRoutines<Term>()),
        divisor_(call.kind == ReductionProblem::kMean
                     ? static_cast<double>(loops.terms())
                     : 1),
        writer_(call.out->dtype(), loops.results.inner().strides[1],
                kDtypeOf<State>) {}

  State Start() const { return 0; }
  void Merge(State& sum, State later) const { sum += later; }

  void Along(State& sum, Span<Term> terms, std::size_t /*position*/) const {
    sum += routines_.along(terms.data(), terms.size());
  }

  void Across(State* sums, const Lines<Term>& lines,
              std::size_t /*position*/) const {
    alignas(kAlignment) State totals[Bands::kMaxWidth];
    alignas(kAlignment) State partials[Bands::kMaxWidth];
    std::fill_n(totals, lines.width, 0);
    // With one term in each partial sum, they may as well be added directly.
    const std::size_t step = lines.count > kPartialSums ? kPartialSums : 1;
    for (std::size_t partial = 0; partial < step; ++partial) {
      std::fill_n(partials, lines.width, 0);
      lines.ForEachFew(partial, step, [&](Span<const Term*> few, std::size_t) {
        routines_.across(partials, few, lines.width);
      });
      for (std::size_t i = 0; i < lines.width; ++i) totals[i] += partials[i];
    }
    for (std::size_t i = 0; i < lines.width; ++i) sums[i] += totals[i];
  }

  void Store(State* sums, std::size_t count, std::byte* out) const {
    if constexpr (std::is_floating_point_v<State>) {
      for (std::size_t i = 0; i < count; ++i) sums[i] /= divisor_;
    }
    writer_.Write(out, 0, count, sums);
  }

 private:
  SumRoutines<Term> routines_;
  double divisor_;
  RunWriter writer_;
};

template <typename T>
class Picking {
 public:
  using Term = T;
  struct State {
    Term value;
    std::size_t position;
  };

  Picking(const ReductionProblem& call, const ReductionLoops& loops)
      : largest_(call.kind != ReductionProblem::kMin),
        wants_position_(call.kind == ReductionProblem::kArgmax),
        routines_(FindExtremeRoutines<Term>(largest_)),
        to_out_(FindConvertRoutine(call.out->dtype(), wants_position_
                                                          ? DataType::kUInt64
                                                          : kDtypeOf<Term>)),
        out_stride_(loops.results.inner().strides[1]) {}

  // If no term beats this, then the first one equals it.
  State Start() const {
    using Limits = std::numeric_limits<Term>;
    if constexpr (Limits::has_infinity)
      return {largest_ ? -Limits::infinity() : Limits::infinity(), 0};
    return {largest_ ? Limits::min() : Limits::max(), 0};
  }

  void Merge(State& best, const State& later) const {
    if (Beats(later.value, best.value, largest_)) best = later;
  }

  void Along(State& best, Span<Term> terms, std::size_t position) const {
    const Term extreme = routines_.along(terms.data(), terms.size());
    if (!Beats(extreme, best.value, largest_)) return;
    best.value = extreme;
    // Of two zeros, the first gives the sign.
    if (!wants_position_ && extreme != 0) return;
    const std::size_t i = routines_.find(terms.data(), terms.size(), extreme);
    best = {terms[i], position + i};
  }

  void Across(State* bests, const Lines<Term>& lines,
              std::size_t position) const {
    alignas(kAlignment) Term values[Bands::kMaxWidth];
    alignas(kAlignment) std::int32_t found_in[Bands::kMaxWidth];
    std::fill_n(values, lines.width, Start().value);
    std::fill_n(found_in, lines.width, 0);
    lines.ForEachFew(0, 1, [&](Span<const Term*> few, std::size_t number) {
      routines_.across(values, found_in, few, lines.width,
                       static_cast<std::int32_t>(number));
    });
    for (std::size_t i = 0; i < lines.width; ++i)
      Merge(bests[i], {values[i], position + found_in[i]});
  }

  void Store(State* bests, std::size_t count, std::byte* out) const {
    const void* first = &bests->value;
    if (wants_position_) first = &bests->position;
    to_out_(out, out_stride_, first, sizeof(State), count);
  }

 private:
  bool largest_;
  bool wants_position_;
  ExtremeRoutines<Term> routines_;
  ConvertRoutine to_out_;
  std::ptrdiff_t out_stride_;
};

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_FOLDS_H_
