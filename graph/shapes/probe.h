#ifndef GRAPH_SHAPES_PROBE_H_
#define GRAPH_SHAPES_PROBE_H_

#include "graph/shapes/shape_rules.h"

namespace infini::ops::graph {

// For an operator whose shape rule takes only numbers, as a custom one's does.
// Asks it at other sizes, and finds the axes that stay or that follow an input.
PartialShape ProbeShapeRule(const SymbolicCall& call, const Access& result,
                            const ShapeEnv& shape_env);

}  // namespace infini::ops::graph

#endif  // GRAPH_SHAPES_PROBE_H_
