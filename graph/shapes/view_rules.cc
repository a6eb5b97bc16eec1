#include "graph/shapes/view_rules.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <utility>

#include "eager/core/shapes.h"

namespace infini::ops::graph {
namespace {

// Drops each symbolic size that both lists have.
void Cancel(Extents& a, Extents& b) {
  std::erase_if(a, [&](const Extent& size) {
    const auto same = std::ranges::find_if(
        b, [&](const Extent& other) { return IsSame(size, other); });
    if (size.is_fixed() || same == b.end()) return false;
    b.erase(same);
    return true;
  });
}

Extents Reshape(Extents source, Extents shape, SizeConditions& needs) {
  const auto open = std::ranges::find(shape, -1, &Extent::example);
  Extents known = shape;
  if (open != shape.end()) known.erase(known.begin() + (open - shape.begin()));
  Cancel(source, known);
  const Extent elements = CountElements(source);
  if (open == shape.end()) {
    needs.Equal(elements, CountElements(known));
  } else {
    needs.Equal(elements % CountElements(known), 0);
    *open = elements / CountElements(known);
  }
  return shape;
}

// Where a slice's bound lies, counted from the start and clamped to the range
// from `lowest` to `size + lowest`.
Extent Locate(const Extent& bound, const Extent& size, std::int64_t lowest) {
  constexpr std::int64_t kFar = std::int64_t{1} << 62;
  if (bound.is_fixed() && bound.example() >= kFar) return size + lowest;
  if (bound.is_fixed() && bound.example() <= -kFar) return lowest;
  Extent forwards = Min(bound, size + lowest);
  if (IsNonNegative(bound)) return forwards;
  Extent backwards = Max(bound + size, lowest);
  if (IsNonNegative(-1 - bound)) return backwards;
  // As in x[:seq - 1], which counts from the end only where x is empty.
  if (IsSame(bound + 1, size)) return Max(bound, lowest);
  // 1 where the bound is negative, and else 0.
  const Extent wraps = Min(Max(0 - bound, 0), 1);
  return Min(Max(bound + wraps * size, lowest), size + lowest);
}

// `end - begin`, where x[-4:] should give min(seq, 4).
Extent Distance(const Extent& begin, const Extent& end) {
  const Terms terms = TermsOf(begin);
  if (terms.size() == 1 && terms[0].coefficient == 1) {
    if (const Atom* max = SoleFactor(terms[0], Atom::Kind::kMax))
      return Min(end - max->a, end - max->b);
    if (const Atom* min = SoleFactor(terms[0], Atom::Kind::kMin))
      return Max(end - min->a, end - min->b);
  }
  return end - begin;
}

Extent SliceLength(const Extent& size, const Extent& start, const Extent& stop,
                   const Extent& step) {
  const bool ascends = step.example() > 0;
  const Extent first = Locate(start, size, ascends ? 0 : -1);
  const Extent last = Locate(stop, size, ascends ? 0 : -1);
  const Extent span =
      Max(ascends ? Distance(first, last) : Distance(last, first), 0);
  const Extent stride = ascends ? step : 0 - step;
  return (span + stride - 1) / stride;
}

}  // namespace

Extent CountElements(const Extents& shape) {
  return std::accumulate(shape.begin(), shape.end(), Extent(1),
                         std::multiplies());
}

Extents ShapeOfView(Extents source, ViewKind kind, const Extents& arguments,
                    SizeConditions& needs) {
  const auto axis = [&](std::size_t argument, std::size_t added = 0) {
    return source.begin() +
           static_cast<std::ptrdiff_t>(ResolveAxis(
               arguments[argument].example(), source.size() + added));
  };
  switch (kind) {
    case ViewKind::kReshape:
      return Reshape(std::move(source), arguments, needs);
    case ViewKind::kBroadcast:
      return arguments;
    case ViewKind::kPermute: {
      Extents shape;
      for (std::size_t i = 0; i < arguments.size(); ++i)
        shape.push_back(*axis(i));
      return shape;
    }
    case ViewKind::kTranspose:
      std::iter_swap(axis(0), axis(1));
      break;
    case ViewKind::kSlice:
      *axis(0) =
          SliceLength(*axis(0), arguments[1], arguments[2], arguments[3]);
      break;
    case ViewKind::kSelect:
      needs.AtLeast(*axis(0), arguments[1] + 1);
      needs.AtLeast(*axis(0), 0 - arguments[1]);
      source.erase(axis(0));
      break;
    case ViewKind::kUnsqueeze:
      source.insert(axis(0, 1), 1);
      break;
  }
  return source;
}

}  // namespace infini::ops::graph
