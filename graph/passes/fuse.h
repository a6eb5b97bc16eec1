// What the fusing passes share. From the last kernel to the first, each one
// that leads takes in earlier ones, which move down to its place.
#ifndef GRAPH_PASSES_FUSE_H_
#define GRAPH_PASSES_FUSE_H_

#include <vector>

#include "graph/ir/program.h"
#include "graph/passes/remarks.h"

namespace infini::ops::graph {

// The nodes of a kernel that is being formed, in order.
using Group = std::vector<const Node*>;

struct FusionRule {
  Fusion kind;
  bool (*leads)(Nodes kernel);
  bool (*follows)(Nodes kernel);
  // Why `kernel` cannot go in front of `group`, or null.
  const char* (*obstacle)(const Program& program, Nodes kernel,
                          const Group& group);
  // Whether a group also looks at what feeds its new members, and at their
  // other readers. Otherwise it only takes what feeds its leader.
  bool spreads = false;
};

// If the device has no kernel for the result, this only says so.
Program Fuse(Program program, const FusionRule& rule, bool has_kernel,
             Remarks& remarks);

// The part of `obstacle` that holds for all elementwise calls, matmuls and
// norms.
const char* ObstacleToSharingLoop(const Program& program, Nodes kernel,
                                  const Group& group);

bool IsElementwiseKernel(Nodes kernel);

}  // namespace infini::ops::graph

#endif  // GRAPH_PASSES_FUSE_H_
