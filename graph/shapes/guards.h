// Checking guards against real sizes, and wording their failure.
#ifndef GRAPH_SHAPES_GUARDS_H_
#define GRAPH_SHAPES_GUARDS_H_

#include <string>
#include <vector>

#include "graph/ir/shape_env.h"
#include "infini/runner.h"

namespace infini::ops::graph {

// The extents' ranges, and then the other guards that were declared.
std::vector<SizeGuard> GuardsOf(const ShapeEnv& shape_env);

// Null if all hold. Passes over those with a measured axis.
const SizeGuard* FindFailedGuard(const std::vector<SizeGuard>& guards,
                                 const Sizes& sizes);

// "seq is 1, but this graph needs seq >= 2". Any one of `guards` was needed.
std::string DescribeFailure(const std::vector<const SizeGuard*>& guards,
                            const Sizes& sizes);

void RequireGuards(const std::vector<SizeGuard>& guards, const Sizes& sizes);

}  // namespace infini::ops::graph

#endif  // GRAPH_SHAPES_GUARDS_H_
