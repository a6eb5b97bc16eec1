#ifndef GRAPH_SHAPES_VIEW_RULES_H_
#define GRAPH_SHAPES_VIEW_RULES_H_

#include "graph/ir/polynomial.h"
#include "graph/shapes/size_conditions.h"
#include "infini/ops/views.h"

namespace infini::ops::graph {

// ApplyView on a symbolic shape, for a view that is valid at the examples.
Extents ShapeOfView(Extents source, ViewKind kind, const Extents& arguments,
                    SizeConditions& needs);

Extent CountElements(const Extents& shape);

}  // namespace infini::ops::graph

#endif  // GRAPH_SHAPES_VIEW_RULES_H_
