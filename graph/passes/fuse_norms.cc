// Runs an elementwise prologue, such as the sum with a residual, row by row
// with the norm of its result. Other norms may join the GEMVs that read them.
#include <utility>

#include "eager/ops/fused.h"
#include "graph/passes/fuse.h"
#include "graph/passes/fusion_rules.h"
#include "graph/passes/gemv_groups.h"
#include "graph/passes/passes.h"

namespace infini::ops::graph {
namespace {

bool IsLoneNorm(Nodes kernel) {
  return kernel.size() == 1 && IsNorm(kernel[0]);
}

const char* Obstacle(const Program& program, Nodes kernel, const Group& group) {
  if (group.size() > 1) return "the norm has an elementwise prologue already";
  return ObstacleToSharingLoop(program, kernel, group);
}

}  // namespace

Program FuseNorms(Program program, Remarks& remarks) {
  const bool has_kernel = FusedKernelsOf(program.device).normalize != nullptr;
  program = Fuse(std::move(program),
                 {.kind = Fusion::kNormPrologue,
                  .leads = &IsLoneNorm,
                  .follows = &IsElementwiseKernel,
                  .obstacle = &Obstacle},
                 has_kernel, remarks);
  return JoinNormsToGemvs(std::move(program), remarks);
}

}  // namespace infini::ops::graph
