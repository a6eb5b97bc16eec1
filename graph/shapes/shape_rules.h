// The symbolic shape of each operator's results.
#ifndef GRAPH_SHAPES_SHAPE_RULES_H_
#define GRAPH_SHAPES_SHAPE_RULES_H_

#include <optional>
#include <vector>

#include "graph/ir/program.h"
#include "graph/shapes/size_conditions.h"

namespace infini::ops::graph {

// A call that is valid at the examples.
struct SymbolicCall {
  const Node& node;
  std::vector<Extents> shapes;  // One for each access.
  std::vector<SymbolicArgument> numbers;
  SizeConditions& needs;
};

// Nothing for an axis without a formula.
using PartialShape = std::vector<std::optional<Extent>>;

inline PartialShape ToPartial(const Extents& shape) {
  return {shape.begin(), shape.end()};
}

PartialShape ShapeOfResult(const SymbolicCall& call, const Access& result,
                           const ShapeEnv& shape_env);

}  // namespace infini::ops::graph

#endif  // GRAPH_SHAPES_SHAPE_RULES_H_
