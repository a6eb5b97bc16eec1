// Extents as people read them, in Python's notation.
#include <string>

#include "eager/core/throw.h"
#include "graph/ir/polynomial.h"

namespace infini::ops {
namespace {

using graph::Atom;

// In brackets, unless it is one word or one call.
std::string AsOperand(const Extent& extent) {
  const std::string text = extent.ToString();
  const bool is_bare = extent.is_fixed() || graph::AsName(extent) != nullptr;
  return is_bare ? text : ToText("(", text, ")");
}

std::string TextOf(const graph::WrittenTerm::Factor& factor, bool is_alone) {
  const Atom& atom = *factor.atom;
  const auto infix = [is_alone](const auto&... parts) {
    return is_alone ? ToText(parts...) : ToText("(", parts..., ")");
  };
  switch (atom.kind) {
    case Atom::Kind::kName:
      return factor.divisor == 1 ? atom.name
                                 : infix(atom.name, " // ", factor.divisor);
    case Atom::Kind::kAxis:
      return "?";
    case Atom::Kind::kDivide:
      return infix(AsOperand(atom.a), " // ", AsOperand(atom.b));
    case Atom::Kind::kModulo:
      return infix(AsOperand(atom.a), " % ", AsOperand(atom.b));
    case Atom::Kind::kMin:
    case Atom::Kind::kMax:
      break;
  }
  return ToText(atom.kind == Atom::Kind::kMin ? "min(" : "max(",
                atom.a.ToString(), ", ", atom.b.ToString(), ")");
}

// Without its sign. `is_negated` if a minus sign begins the whole text.
std::string TextOf(const graph::WrittenTerm& term, bool is_negated) {
  std::string text = std::to_string(term.coefficient);
  if (term.coefficient < 0) text.erase(0, 1);
  if (text == "1" && !term.factors.empty()) text.clear();
  const bool is_alone = text.empty() && term.factors.size() == 1 && !is_negated;
  for (const auto& factor : term.factors)
    text += (text.empty() ? "" : " * ") + TextOf(factor, is_alone);
  return text;
}

}  // namespace

std::string Extent::ToString() const {
  if (is_fixed()) return std::to_string(example_);
  std::string text;
  for (const bool is_added : {true, false}) {
    for (const graph::Term& term : polynomial_->terms) {
      if ((term.coefficient > 0) != is_added) continue;
      const bool is_first = text.empty();
      text += is_added ? (is_first ? "" : " + ") : (is_first ? "-" : " - ");
      text += TextOf(graph::WrittenTerm(term), is_first && !is_added);
    }
  }
  return text;
}

}  // namespace infini::ops
