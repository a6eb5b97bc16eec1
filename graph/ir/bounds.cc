// Proving inequalities from the extents' ranges. A failure to prove one only
// leaves an expression longer, or a guard to be checked.
#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/ir/polynomial.h"
#include "infini/ops/error.h"

namespace infini::ops::graph {
namespace {

// It holds every 64-bit integer, and infinity.
using Bound = long double;
constexpr Bound kInfinity = std::numeric_limits<Bound>::infinity();

// Each level may double the work.
constexpr int kMaxCaseSplits = 4;

struct Interval {
  Bound low = -kInfinity;
  Bound high = kInfinity;
};

Interval operator*(const Interval& a, const Interval& b) {
  const auto times = [](Bound x, Bound y) {
    return x == 0 || y == 0 ? 0 : x * y;
  };
  const auto [low, high] =
      std::minmax({times(a.low, b.low), times(a.low, b.high),
                   times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

Interval BoundsOf(const Extent& extent);

Interval BoundsOf(const Atom& atom) {
  if (atom.is_leaf()) {
    const auto [min, max, multiple_of] = atom.range;
    return {std::ceil(static_cast<Bound>(min) / multiple_of),
            max == INT64_MAX
                ? kInfinity
                : std::floor(static_cast<Bound>(max) / multiple_of)};
  }
  const Interval a = BoundsOf(atom.a);
  const Interval b = BoundsOf(atom.b);
  if (atom.kind == Atom::Kind::kMin)
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (atom.kind == Atom::Kind::kMax)
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (b.low < 0) return {};
  // A size at which the divisor is 0 is refused.
  if (atom.kind == Atom::Kind::kModulo) return {0, b.high - 1};
  if (atom.b.is_fixed())
    return {std::floor(a.low / b.low), std::floor(a.high / b.low)};
  return {std::min<Bound>(a.low, 0), std::max<Bound>(a.high, 0)};
}

Interval BoundsOf(const Extent& extent) {
  const auto point = [](std::int64_t number) {
    return Interval{static_cast<Bound>(number), static_cast<Bound>(number)};
  };
  if (extent.is_fixed()) return point(extent.example());
  Interval sum = point(0);
  for (const Term& term : extent.polynomial()->terms) {
    Interval value = point(term.coefficient);
    for (const auto& atom : term.factors) value = value * BoundsOf(*atom);
    sum = {sum.low + value.low, sum.high + value.high};
  }
  return sum;
}

// Intervals alone cannot see that `seq - min(seq, 4)` or `seq - seq // 2` is
// never negative, so this takes such atoms apart.
bool Prove(const Extent& extent, int splits) {
  if (extent.example() < 0) return false;
  if (BoundsOf(extent).low >= 0) return true;
  if (splits == 0) return false;
  for (const Term& term : extent.polynomial()->terms) {
    if (term.factors.size() != 1 || term.factors[0]->is_leaf()) continue;
    const Atom& atom = *term.factors[0];
    const Extent rest = extent - FromTerms({term});
    const bool is_added = term.coefficient > 0;
    if (atom.kind == Atom::Kind::kMin || atom.kind == Atom::Kind::kMax) {
      const auto holds_for = [&](const Extent& operand) {
        return Prove(rest + term.coefficient * operand, splits - 1);
      };
      return is_added == (atom.kind == Atom::Kind::kMin)
                 ? holds_for(atom.a) && holds_for(atom.b)
                 : holds_for(atom.a) || holds_for(atom.b);
    }
    if (atom.kind == Atom::Kind::kDivide && atom.b.is_fixed()) {
      // b * (a // b) lies from a - slack to a, and b * extent > -b suffices.
      const Extent slack = atom.b - 1;
      const Extent worst = is_added ? atom.a - slack : atom.a;
      return Prove(atom.b * rest + term.coefficient * worst + slack,
                   splits - 1);
    }
  }
  return false;
}

}  // namespace

bool IsNonNegative(const Extent& extent) {
  try {
    return Prove(extent, kMaxCaseSplits);
  } catch (const Error&) {
    return false;  // A step of the proof overflowed.
  }
}

}  // namespace infini::ops::graph
