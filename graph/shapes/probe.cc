#include "graph/shapes/probe.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "eager/core/shapes.h"

namespace infini::ops::graph {
namespace {

Shape AskRule(const SymbolicCall& call, const Access& result,
              const LeafValues& sizes) {
  Node node{call.node.op, call.node.attributes};
  for (std::size_t i = 0; i < call.shapes.size(); ++i) {
    const auto& [view, slot, role] = call.node.accesses[i];
    Dims shape;
    for (const Extent& size : call.shapes[i])
      shape.push_back(Substitute(size, sizes).example());
    const Tensor layout(nullptr, CheckedShape(shape), view.layout.dtype(),
                        view.layout.device());
    node.accesses.push_back({View(view.buffer, 0, layout), slot, role});
  }
  for (const SymbolicArgument& number : call.numbers)
    SetNumber(node, number, Substitute(number.value, sizes).example());

  std::vector<ResultLayout> layouts;
  CheckNode(node, Results(&layouts, Results::kAlsoOfOtherShape));
  const auto changed =
      std::ranges::find(layouts, result.slot - 1, &ResultLayout::parameter);
  return changed != layouts.end() ? changed->shape
                                  : Shape(result.view.layout.shape());
}

}  // namespace

PartialShape ProbeShapeRule(const SymbolicCall& call, const Access& result,
                            const ShapeEnv& shape_env) {
  const LeafValues other_sizes = [&](const Atom& leaf) -> Extent {
    if (leaf.kind == Atom::Kind::kAxis) return leaf.example + 1;
    return static_cast<std::int64_t>(
        shape_env.FindExtent(leaf.name)->AnotherSize());
  };
  const Dims before(result.view.layout.shape());
  const Dims after(AskRule(call, result, other_sizes));
  PartialShape shape(after.size());
  for (std::size_t axis = 0; axis < std::min(before.size(), after.size());
       ++axis) {
    if (before[axis] == after[axis]) shape[axis] = before[axis];
    for (const Extents& input : call.shapes) {
      for (const Extent& size : input) {
        if (!shape[axis] && size.example() == before[axis] &&
            Substitute(size, other_sizes).example() == after[axis])
          shape[axis] = size;
      }
    }
  }
  return shape;
}

}  // namespace infini::ops::graph
