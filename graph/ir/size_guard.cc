// Conditions on sizes, rewritten so that people can read them: `min(seq, 512)
// == seq` becomes `seq <= 512`. Every rewrite is an equivalence.
#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "eager/core/throw.h"
#include "graph/ir/polynomial.h"

namespace infini::ops {
namespace {

using graph::Atom;
using graph::FromTerms;
using graph::IsNonNegative;
using graph::IsSame;
using graph::Term;
using graph::TermsOf;
using Relation = SizeGuard::Relation;

// The greatest common divisor of the symbolic terms' coefficients.
std::int64_t CommonDivisor(const Extent& extent) {
  std::int64_t common = 0;
  for (const Term& term : TermsOf(extent)) {
    if (term.coefficient == INT64_MIN) return 1;
    if (!term.factors.empty()) common = std::gcd(common, term.coefficient);
  }
  return common;
}

// What is at least 0 exactly when `value` is, if one is simpler.
std::optional<Extent> SimplifyInequality(const Extent& value) {
  if (const std::int64_t common = CommonDivisor(value); common > 1)
    return value / common;
  for (const Term& term : TermsOf(value)) {
    if (term.factors.size() != 1 || term.factors[0]->is_leaf()) continue;
    const Atom& atom = *term.factors[0];
    const Extent rest = value - FromTerms({term});
    const std::int64_t sign = term.coefficient;
    if (atom.kind == Atom::Kind::kDivide && atom.b.is_fixed()) {
      if (sign == 1) return atom.a + rest * atom.b;
      if (sign == -1) return (rest + 1) * atom.b - 1 - atom.a;
    } else if (atom.kind == Atom::Kind::kMin || atom.kind == Atom::Kind::kMax) {
      // One operand may be known to meet it, or to miss it.
      const bool needs_both = (sign > 0) == (atom.kind == Atom::Kind::kMin);
      const auto is_moot = [&](const Extent& operand) {
        const Extent side = rest + sign * operand;
        return IsNonNegative(needs_both ? side : -1 - side);
      };
      if (is_moot(atom.b)) return rest + sign * atom.a;
      if (is_moot(atom.a)) return rest + sign * atom.b;
    }
  }
  return std::nullopt;
}

// `value == 0` as a condition on a remainder, if it says that a division is
// exact.
std::optional<Extent> AsRemainder(const Extent& value) {
  for (const Term& term : TermsOf(value)) {
    const Atom* atom = SoleFactor(term, Atom::Kind::kDivide);
    if (atom == nullptr) continue;
    const Extent rest = atom->a - atom->b * FromTerms({{1, term.factors}});
    if (IsSame(value, rest) || IsSame(value, 0 - rest))
      return atom->a % atom->b;
  }
  return std::nullopt;
}

bool HasExtreme(const Extent& value) {
  return std::ranges::any_of(TermsOf(value), [](const Term& term) {
    return SoleFactor(term, Atom::Kind::kMin) != nullptr ||
           SoleFactor(term, Atom::Kind::kMax) != nullptr;
  });
}

}  // namespace

SizeGuard::SizeGuard(const Extent& left, Relation relation, const Extent& right)
    : difference_(relation >= Relation::kAtMost ? right - left : left - right),
      relation_(std::min(relation, Relation::kAtLeast)) {
  if (relation == Relation::kGreater || relation == Relation::kLess)
    difference_ = difference_ - 1;
  if (difference_.is_fixed()) return;

  if (relation_ != Relation::kAtLeast) {
    const std::int64_t common = CommonDivisor(difference_);
    if (difference_.example() % common == 0) difference_ = difference_ / common;
    difference_ = AsRemainder(difference_).value_or(difference_);
    if (!difference_.is_fixed() && TermsOf(difference_)[0].coefficient < 0)
      difference_ = 0 - difference_;
    if (!HasExtreme(difference_)) return;
    // An extreme often has only one side on which it can miss.
    const Extent negated = 0 - difference_;
    if (IsNonNegative(negated)) {
      difference_ = negated;
    } else if (!IsNonNegative(difference_)) {
      return;
    }
    difference_ =
        relation_ == Relation::kEqual ? 0 - difference_ : difference_ - 1;
    relation_ = Relation::kAtLeast;
  }
  while (const auto simpler = SimplifyInequality(difference_))
    difference_ = *simpler;
}

std::optional<bool> SizeGuard::Decide() const {
  const bool is_negative = IsNonNegative(-1 - difference_);
  if (relation_ == Relation::kAtLeast) {
    if (is_negative || IsNonNegative(difference_)) return !is_negative;
  } else if (is_negative || IsNonNegative(difference_ - 1) ||
             (IsNonNegative(difference_) && IsNonNegative(0 - difference_))) {
    return HoldsAtExample();
  }
  return std::nullopt;
}

bool SizeGuard::HoldsAtExample() const {
  const std::int64_t value = difference_.example();
  if (relation_ == Relation::kAtLeast) return value >= 0;
  return (value == 0) == (relation_ == Relation::kEqual);
}

std::string SizeGuard::ToString() const {
  graph::Terms added = TermsOf(difference_);
  std::erase_if(added, [](const Term& term) {
    return term.coefficient < 0 || term.factors.empty();
  });
  const Extent left = FromTerms(std::move(added));
  const Extent right = left - difference_;
  if (relation_ == Relation::kAtLeast && left.is_fixed() && !right.is_fixed()) {
    const graph::Terms terms = TermsOf(difference_);
    const Extent most =
        terms.back().factors.empty() ? terms.back().coefficient : 0;
    return ToText((most - difference_).ToString(), " <= ", most.ToString());
  }
  return ToText(left.ToString(),
                relation_ == Relation::kAtLeast ? " >= "
                : relation_ == Relation::kEqual ? " == "
                                                : " != ",
                right.ToString());
}

SizeGuard graph::Substitute(const SizeGuard& guard,
                            const LeafValues& value_of) {
  return {Substitute(guard.difference(), value_of), guard.relation(), 0};
}

}  // namespace infini::ops
