// Arithmetic on extents. Each result is simplified to its canonical form.
#include "infini/extent.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "eager/core/throw.h"
#include "eager/ops/functors/arithmetic.h"
#include "graph/ir/polynomial.h"

namespace infini::ops {
namespace {

using graph::Atom;
using graph::FromAtom;
using graph::FromTerms;
using graph::Term;
using graph::Terms;
using graph::TermsOf;

[[noreturn]] void ThrowOverflow(std::int64_t a, const char* sign,
                                std::int64_t b) {
  ThrowInvalid("an extent overflows: ", a, sign, b, " does not fit in 64 bits");
}

void RequireDivisor(const Extent& a, const Extent& b) {
  if (b.example() == 0) {
    ThrowInvalid("an extent is divided by zero: ", a.ToString(), " by ",
                 b.ToString());
  }
}

bool IsAtMost(const Extent& a, const Extent& b) {
  if (a.example() > b.example()) return false;
  try {
    return graph::IsNonNegative(b - a);
  } catch (const Error&) {
    return false;  // As with a bound of 2^63 - 1.
  }
}

// Nothing unless `b` is `a` itself, or one term that divides each of a's.
std::optional<Extent> DivideExactly(const Extent& a, const Extent& b) {
  if (graph::IsSame(a, b)) return 1;
  const Terms divisor = TermsOf(b);
  if (divisor.size() != 1 || divisor[0].coefficient < 0) return std::nullopt;
  Terms terms = TermsOf(a);
  for (Term& term : terms) {
    if (term.coefficient % divisor[0].coefficient != 0) return std::nullopt;
    term.coefficient /= divisor[0].coefficient;
    for (const auto& atom : divisor[0].factors) {
      const auto same = std::ranges::find_if(
          term.factors,
          [&](const auto& own) { return std::is_eq(Compare(*own, *atom)); });
      if (same == term.factors.end()) return std::nullopt;
      term.factors.erase(same);
    }
  }
  return FromTerms(std::move(terms));
}

// a = divisor * whole + rest, for a positive divisor.
struct Division {
  Division(const Extent& a, std::int64_t divisor) {
    Terms quotient;
    for (Term& term : TermsOf(a)) {
      if (!term.factors.empty() && term.coefficient % divisor != 0) continue;
      term.coefficient = functor::DivFloor::Of(term.coefficient, divisor);
      quotient.push_back(std::move(term));
    }
    whole = FromTerms(std::move(quotient));
    rest = a - whole * divisor;
  }

  Extent whole;
  Extent rest;
};

// The quotient, if the ranges allow only one.
std::optional<std::int64_t> FixedQuotient(const Extent& a,
                                          std::int64_t divisor) {
  const Extent quotient = Extent(a.example()) / divisor;
  const Extent rest = a - quotient * divisor;
  if (IsAtMost(0, rest) && IsAtMost(rest, divisor - 1))
    return quotient.example();
  return std::nullopt;
}

// `rest` is that of a Division.
Extent DivideRest(const Extent& rest, std::int64_t divisor) {
  if (const auto fixed = FixedQuotient(rest, divisor)) return *fixed;
  const Terms terms = TermsOf(rest);
  std::int64_t common = divisor;
  for (const Term& term : terms) {
    if (!term.factors.empty())
      common = std::gcd(common, term.coefficient % divisor);
  }
  if (common > 1) return Division(rest, common).whole / (divisor / common);
  // (x // a + y) // b is (x + a * y) // (a * b), as down a stack of strides.
  for (const Term& term : terms) {
    const Atom* inner = SoleFactor(term, Atom::Kind::kDivide);
    if (inner != nullptr && term.coefficient == 1 && inner->b.is_fixed()) {
      return (inner->a + inner->b * (rest - FromTerms({term}))) /
             (inner->b * divisor);
    }
  }
  return FromAtom({.kind = Atom::Kind::kDivide,
                   .example = functor::DivFloor::Of(rest.example(), divisor),
                   .a = rest,
                   .b = divisor});
}

// The atom, if `extent` is exactly one of this kind.
const Atom* AsAtom(const Extent& extent, Atom::Kind kind) {
  if (extent.is_fixed()) return nullptr;
  const Terms& terms = extent.polynomial()->terms;
  const bool is_bare = terms.size() == 1 && terms[0].coefficient == 1;
  return is_bare ? SoleFactor(terms[0], kind) : nullptr;
}

Extent Extreme(Atom::Kind kind, Extent a, Extent b) {
  const auto beats = [kind](const Extent& x, const Extent& y) {
    return kind == Atom::Kind::kMin ? IsAtMost(x, y) : IsAtMost(y, x);
  };
  if (std::is_gt(graph::Compare(a, b))) std::swap(a, b);
  if (beats(a, b)) return a;
  if (beats(b, a)) return b;
  // min(min(seq, 8), 4) is min(seq, 4).
  if (const Atom* inner = AsAtom(a, kind); inner && beats(b, inner->b))
    return Extreme(kind, inner->a, b);
  const auto [least, most] = std::minmax({a.example(), b.example()});
  return FromAtom({.kind = kind,
                   .example = kind == Atom::Kind::kMin ? least : most,
                   .a = a,
                   .b = b});
}

}  // namespace

Extent::Extent(std::int64_t example,
               std::shared_ptr<const graph::Polynomial> polynomial)
    : example_(example), polynomial_(std::move(polynomial)) {}

Extent operator+(const Extent& a, const Extent& b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a.example(), b.example(), &sum))
    ThrowOverflow(a.example(), " + ", b.example());
  if (a.is_fixed() && b.is_fixed()) return sum;
  Terms terms = TermsOf(a);
  for (Term& term : TermsOf(b)) terms.push_back(std::move(term));
  return FromTerms(std::move(terms));
}

Extent operator-(const Extent& a, const Extent& b) { return a + b * -1; }

Extent operator*(const Extent& a, const Extent& b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a.example(), b.example(), &product))
    ThrowOverflow(a.example(), " * ", b.example());
  if (a.is_fixed() && b.is_fixed()) return product;
  // Term by term, so that too long a result is refused early.
  Extent sum;
  for (const Term& left : TermsOf(a)) {
    Terms terms = TermsOf(b);
    for (Term& term : terms) {
      term.coefficient =
          (Extent(term.coefficient) * left.coefficient).example();
      term.factors.insert(term.factors.end(), left.factors.begin(),
                          left.factors.end());
    }
    sum = sum + FromTerms(std::move(terms));
  }
  return sum;
}

Extent operator/(const Extent& a, const Extent& b) {
  RequireDivisor(a, b);
  const std::int64_t example = functor::DivFloor::Of(a.example(), b.example());
  if (b.is_fixed()) {
    if (b.example() < 0) return (0 - a) / (0 - b);
    if (a.is_fixed()) return example;
    if (b.example() == 1) return a;
    const Division division(a, b.example());
    return division.whole + DivideRest(division.rest, b.example());
  }
  if (const auto quotient = DivideExactly(a, b)) return *quotient;
  return FromAtom(
      {.kind = Atom::Kind::kDivide, .example = example, .a = a, .b = b});
}

Extent operator%(const Extent& a, const Extent& b) {
  RequireDivisor(a, b);
  const std::int64_t example = functor::Remainder::Of(a.example(), b.example());
  if (a.is_fixed() && b.is_fixed()) return example;
  if (DivideExactly(a, b)) return 0;
  Extent rest = a;
  if (b.is_fixed() && b.example() > 0) {
    rest = Division(a, b.example()).rest;
    if (const auto fixed = FixedQuotient(rest, b.example()))
      return rest - *fixed * b;
  }
  return FromAtom(
      {.kind = Atom::Kind::kModulo, .example = example, .a = rest, .b = b});
}

Extent Min(const Extent& a, const Extent& b) {
  if (a.is_fixed() && b.is_fixed()) return std::min(a.example(), b.example());
  return Extreme(Atom::Kind::kMin, a, b);
}

Extent Max(const Extent& a, const Extent& b) {
  if (a.is_fixed() && b.is_fixed()) return std::max(a.example(), b.example());
  return Extreme(Atom::Kind::kMax, a, b);
}

}  // namespace infini::ops
