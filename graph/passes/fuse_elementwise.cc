// Fuses elementwise calls into one kernel.
#include <utility>

#include "eager/ops/fused.h"
#include "graph/passes/fuse.h"
#include "graph/passes/passes.h"

namespace infini::ops::graph {
namespace {

const char* Obstacle(const Program& program, Nodes kernel, const Group& group) {
  if (kernel.size() + group.size() > FusedElementwise::kMaxStatements)
    return "the fused elementwise kernel is full";
  return ObstacleToSharingLoop(program, kernel, group);
}

}  // namespace

Program FuseElementwise(Program program, Remarks& remarks) {
  const bool has_kernel = FusedKernelsOf(program.device).compute != nullptr;
  return Fuse(std::move(program),
              {.kind = Fusion::kElementwise,
               .leads = &IsElementwiseKernel,
               .follows = &IsElementwiseKernel,
               .obstacle = &Obstacle,
               .spreads = true},
              has_kernel, remarks);
}

}  // namespace infini::ops::graph
