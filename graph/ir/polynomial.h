// The canonical form of an Extent: a sum of products of atoms. An atom is a
// named extent, or a quotient, remainder or extreme that cannot be simplified.
#ifndef GRAPH_IR_POLYNOMIAL_H_
#define GRAPH_IR_POLYNOMIAL_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "infini/extent.h"

namespace infini::ops::graph {

using Extents = std::vector<Extent>;

struct Atom {
  enum class Kind { kName, kAxis, kDivide, kModulo, kMin, kMax };

  bool is_leaf() const { return kind <= Kind::kAxis; }

  Kind kind;
  std::int64_t example;

  // kName stands for `name // range.multiple_of`. So the name is a multiple of
  // its atom, and plain arithmetic finds that `seq // 4 * 4` is `seq`.
  std::string name;
  ExtentRange range;

  // kAxis is a size with no known formula: an axis of ShapeEnv::measured[index]
  // in the capture `owner`.
  std::uint64_t owner = 0;
  std::size_t index = 0;
  std::size_t axis = 0;

  // The operands of the other kinds.
  Extent a;
  Extent b;
};

struct Term {
  std::int64_t coefficient;
  std::vector<std::shared_ptr<const Atom>> factors;  // Sorted.
};

// Sorted by their factors, the constant last. None has the coefficient 0.
using Terms = std::vector<Term>;

struct Polynomial {
  Terms terms;
  std::size_t weight;  // Its terms and atoms, with those inside the atoms.
};

Terms TermsOf(const Extent& extent);
// Takes them in any order. Refuses an overflow, and too long a result.
Extent FromTerms(Terms terms);
Extent FromAtom(Atom atom);

// a // b, a % b, min(a, b) or max(a, b).
Extent Combine(Atom::Kind kind, const Extent& a, const Extent& b);

// Orders by structure. Equal extents have the same value at every size.
std::strong_ordering Compare(const Atom& a, const Atom& b);
std::strong_ordering Compare(const Extent& a, const Extent& b);
inline bool IsSame(const Extent& a, const Extent& b) {
  return std::is_eq(Compare(a, b));
}

// The term's atom, if it has exactly one and that is of this kind.
const Atom* SoleFactor(const Term& term, Atom::Kind kind);

Extent ExtentNamed(std::string_view name, std::size_t example,
                   const ExtentRange& range = {});
// Null unless `extent` is exactly one named extent.
const std::string* AsName(const Extent& extent);

// Puts `value_of(leaf)` in the place of each name and each measured axis. With
// numbers for all of them, that evaluates it.
using LeafValues = std::function<Extent(const Atom& leaf)>;
Extent Substitute(const Extent& extent, const LeafValues& value_of);
SymbolicScalar Substitute(const SymbolicScalar& scalar,
                          const LeafValues& value_of);
SizeGuard Substitute(const SizeGuard& guard, const LeafValues& value_of);

void ForEachLeaf(const Extent& extent,
                 const std::function<void(const Atom& leaf)>& visit);
void ForEachInteger(const SymbolicScalar& scalar,
                    const std::function<void(const Extent&)>& visit);
bool HasMeasuredAxis(const Extent& extent);

// Whether the ranges of its extents prove it to be at least 0.
bool IsNonNegative(const Extent& extent);

// A term as it is written: a name's atom takes its `multiple_of` from the
// coefficient where it can, and is otherwise a quotient.
struct WrittenTerm {
  struct Factor {
    const Atom* atom;
    std::int64_t divisor = 1;
  };

  explicit WrittenTerm(const Term& term);

  std::int64_t coefficient;
  std::vector<Factor> factors;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_IR_POLYNOMIAL_H_
