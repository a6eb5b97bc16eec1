// Fused kernels, which do the work of several calls. A graph's passes decide
// which calls may fuse; those share one Kernel and one table of slots, in which
// the workspace is still slot 0. No input needs staging.
#ifndef EAGER_OPS_FUSED_H_
#define EAGER_OPS_FUSED_H_

#include <cstddef>
#include <vector>

#include "eager/core/backend.h"
#include "eager/ops/fused_elementwise.h"
#include "eager/ops/matmul.h"
#include "eager/ops/norm.h"
#include "eager/ops/operators.h"

namespace infini::ops {

// A fused elementwise kernel, which may be the epilogue of matmuls.
struct Computation {
  static constexpr std::size_t kMaxMatmuls = 2;

  // Matmul i gives variable i, counted along its `out` in row-major order. If
  // that variable is local, `out` has no memory. Each is a single matrix once
  // MatmulLoops has joined its rows, and all have one shape. Nothing here
  // writes what they read.
  std::vector<const MatmulProblem*> matmuls;
  FusedElementwise elementwise;  // In a batch, it may have no statements.
};

// Those that a device lacks are null, and their calls stay unfused.
struct FusedKernels {
  void (*compute)(const Computation& computation, Kernel& kernel);
  // `elementwise` writes the norm's input, to memory, counted in row-major
  // order. The norm's result may be exactly one of its variables.
  void (*normalize)(const FusedElementwise& elementwise,
                    const NormProblem& norm, Kernel& kernel);
  // `write.key` is all of `rotary.key`, seen as [tokens, heads, head_size]. The
  // two calls share no other memory that either writes.
  void (*rotate_and_cache)(const RotaryEmbeddingArgs& rotary,
                           const ReshapeAndCacheFlashArgs& write,
                           Kernel& kernel);
  // Makes one launch of independent computations, or adds nothing and returns
  // false. A CPU needs none: its scheduler pools any steps.
  bool (*batch)(Span<Computation> computations, Kernel& kernel);
};

namespace cpu {
FusedKernels FindFusedKernels();
}
namespace gpu {
FusedKernels FindFusedKernels();
}

inline FusedKernels FusedKernelsOf(Device device) {
  return IsGpu(device) ? gpu::FindFusedKernels() : cpu::FindFusedKernels();
}

}  // namespace infini::ops

#endif  // EAGER_OPS_FUSED_H_
