// On a GPU a decode step is many short launches. So GEMVs take in the norm
// before them, which each block computes for itself, and the rotary embedding
// and cache write after them.
#ifndef GRAPH_PASSES_GEMV_GROUPS_H_
#define GRAPH_PASSES_GEMV_GROUPS_H_

#include <vector>

#include "graph/ir/program.h"
#include "graph/passes/fuse.h"
#include "graph/passes/remarks.h"

namespace infini::ops::graph {

// The parts of a kernel of Fusion::kGemvGroup.
struct GemvGroupNodes {
  explicit GemvGroupNodes(Nodes kernel);

  const Node* norm = nullptr;
  std::vector<Nodes> computations;
  const Node* rotary = nullptr;  // The cache write follows it.
};

// Why these nodes, in a group's order, do not meet the terms of GemvGroup; or
// null.
const char* ObstacleToGemvGroup(const Program& program, const Group& group);

// On a device without such a kernel, these change and say nothing.
Program JoinNormsToGemvs(Program program, Remarks& remarks);
Program JoinCacheWritesToGemvs(Program program, Remarks& remarks);

}  // namespace infini::ops::graph

#endif  // GRAPH_PASSES_GEMV_GROUPS_H_
