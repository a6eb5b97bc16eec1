#include "graph/ir/polynomial.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "eager/core/throw.h"

namespace infini::ops::graph {
namespace {

// Bounds the time and the stack that any walk over an expression takes.
constexpr std::size_t kMaxWeight = 1000;

std::strong_ordering CompareFactors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size())
    return b.factors.size() <=> a.factors.size();
  return std::lexicographical_compare_three_way(
      a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
      [](const auto& x, const auto& y) { return Compare(*x, *y); });
}

std::size_t WeightOf(const Extent& extent) {
  return extent.is_fixed() ? 0 : extent.polynomial()->weight;
}

Extent SubstituteAtom(const Atom& atom, const LeafValues& value_of) {
  if (atom.is_leaf()) return value_of(atom) / atom.range.multiple_of;
  const Extent a = Substitute(atom.a, value_of);
  return Combine(atom.kind, a, Substitute(atom.b, value_of));
}

}  // namespace

Terms TermsOf(const Extent& extent) {
  if (!extent.is_fixed()) return extent.polynomial()->terms;
  return extent.example() == 0 ? Terms() : Terms{{extent.example(), {}}};
}

Extent FromTerms(Terms terms) {
  for (Term& term : terms) {
    std::ranges::sort(term.factors, [](const auto& a, const auto& b) {
      return std::is_lt(Compare(*a, *b));
    });
  }
  std::ranges::sort(terms, [](const Term& a, const Term& b) {
    return std::is_lt(CompareFactors(a, b));
  });
  Terms merged;
  for (Term& term : terms) {
    if (merged.empty() || std::is_neq(CompareFactors(merged.back(), term))) {
      merged.push_back(std::move(term));
    } else {
      std::int64_t& sum = merged.back().coefficient;
      sum = (Extent(sum) + term.coefficient).example();
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });

  Extent example;
  std::size_t weight = 0;
  for (const Term& term : merged) {
    Extent value = term.coefficient;
    for (const auto& atom : term.factors) {
      value = value * atom->example;
      weight += 1 + WeightOf(atom->a) + WeightOf(atom->b);
    }
    example = example + value;
  }
  if (weight == 0) return example;
  if (weight > kMaxWeight) {
    ThrowUnsupported("the arithmetic on named extents is too long: it has ",
                     weight, " factors, and the limit is ", kMaxWeight);
  }
  return {example.example(),
          std::make_shared<Polynomial>(Polynomial{std::move(merged), weight})};
}

Extent Combine(Atom::Kind kind, const Extent& a, const Extent& b) {
  if (kind == Atom::Kind::kDivide) return a / b;
  if (kind == Atom::Kind::kModulo) return a % b;
  return kind == Atom::Kind::kMin ? Min(a, b) : Max(a, b);
}

Extent FromAtom(Atom atom) {
  return FromTerms({{1, {std::make_shared<Atom>(std::move(atom))}}});
}

std::strong_ordering Compare(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  const auto key = [](const Atom& atom) {
    return std::tie(atom.kind, atom.name, atom.owner, atom.index, atom.axis,
                    atom.example, atom.range.min, atom.range.max,
                    atom.range.multiple_of);
  };
  if (const auto order = key(a) <=> key(b); std::is_neq(order)) return order;
  const auto order = Compare(a.a, b.a);
  return std::is_neq(order) ? order : Compare(a.b, b.b);
}

std::strong_ordering Compare(const Extent& a, const Extent& b) {
  if (a.is_fixed() || b.is_fixed() || a.polynomial() == b.polynomial()) {
    return std::pair(a.is_fixed(), a.example()) <=>
           std::pair(b.is_fixed(), b.example());
  }
  const Terms& x = a.polynomial()->terms;
  const Terms& y = b.polynomial()->terms;
  return std::lexicographical_compare_three_way(
      x.begin(), x.end(), y.begin(), y.end(), [](const Term& s, const Term& t) {
        const auto order = CompareFactors(s, t);
        return std::is_neq(order) ? order : s.coefficient <=> t.coefficient;
      });
}

const Atom* SoleFactor(const Term& term, Atom::Kind kind) {
  const bool is_sole =
      term.factors.size() == 1 && term.factors[0]->kind == kind;
  return is_sole ? term.factors[0].get() : nullptr;
}

Extent ExtentNamed(std::string_view name, std::size_t example,
                   const ExtentRange& range) {
  return range.multiple_of *
         FromAtom(
             {.kind = Atom::Kind::kName,
              .example = static_cast<std::int64_t>(example) / range.multiple_of,
              .name = std::string(name),
              .range = range});
}

const std::string* AsName(const Extent& extent) {
  if (extent.is_fixed() || extent.polynomial()->terms.size() > 1)
    return nullptr;
  const Term& term = extent.polynomial()->terms[0];
  const Atom* atom = SoleFactor(term, Atom::Kind::kName);
  return atom != nullptr && term.coefficient == atom->range.multiple_of
             ? &atom->name
             : nullptr;
}

Extent Substitute(const Extent& extent, const LeafValues& value_of) {
  if (extent.is_fixed()) return extent;
  Extent sum;
  for (const Term& term : extent.polynomial()->terms) {
    Extent value = term.coefficient;
    for (const auto& atom : term.factors)
      value = value * SubstituteAtom(*atom, value_of);
    sum = sum + value;
  }
  return sum;
}

void ForEachLeaf(const Extent& extent,
                 const std::function<void(const Atom&)>& visit) {
  if (extent.is_fixed()) return;
  for (const Term& term : extent.polynomial()->terms) {
    for (const auto& atom : term.factors) {
      if (atom->is_leaf()) visit(*atom);
      ForEachLeaf(atom->a, visit);
      ForEachLeaf(atom->b, visit);
    }
  }
}

bool HasMeasuredAxis(const Extent& extent) {
  bool found = false;
  ForEachLeaf(extent, [&](const Atom& leaf) {
    found |= leaf.kind == Atom::Kind::kAxis;
  });
  return found;
}

WrittenTerm::WrittenTerm(const Term& term) : coefficient(term.coefficient) {
  for (const auto& atom : term.factors) {
    Factor factor{atom.get(), atom->range.multiple_of};
    if (coefficient % factor.divisor == 0)
      coefficient /= std::exchange(factor.divisor, 1);
    factors.push_back(factor);
  }
}

}  // namespace infini::ops::graph
