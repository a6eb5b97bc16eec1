// The two ways in which passes change the list of nodes.
#ifndef GRAPH_PASSES_EDIT_H_
#define GRAPH_PASSES_EDIT_H_

#include <cstddef>
#include <vector>

#include "graph/ir/program.h"

namespace infini::ops::graph {

// Removes the nodes for which `dropped` is set.
void DropNodes(Program& program, const std::vector<bool>& dropped);

// Sorts the program's `kernels` by their `places`. Those with one place keep
// their order, and are joined by `tie`.
void Regroup(Program& program, const std::vector<Nodes>& kernels,
             const std::vector<std::size_t>& places, Tie tie);

}  // namespace infini::ops::graph

#endif  // GRAPH_PASSES_EDIT_H_
