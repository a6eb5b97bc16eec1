// From nodes to prepared kernels. Nodes that share a kernel have their slots
// one after another.
#ifndef GRAPH_PLAN_LOWER_H_
#define GRAPH_PLAN_LOWER_H_

#include <cstddef>
#include <optional>

#include "eager/core/kernel.h"
#include "graph/ir/program.h"

namespace infini::ops::graph {

// How many slots a node has, the workspace aside.
std::size_t SlotCountOf(const Node& node);

// `nodes` are one kernel of `program`.
Kernel Lower(const Program& program, Nodes nodes, const Locate& locate);

// A step of several kernels as one, where the device has a launch for that.
std::optional<Kernel> LowerBatch(const Program& program, Nodes step,
                                 const Locate& locate);

}  // namespace infini::ops::graph

#endif  // GRAPH_PLAN_LOWER_H_
