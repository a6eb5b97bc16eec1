#ifndef EAGER_GPU_MATMUL_TILED_MATMUL_H_
#define EAGER_GPU_MATMUL_TILED_MATMUL_H_

#include "eager/gpu/matmul/operands.h"

namespace infini::ops::gpu {

// A step that takes any matmul that is not empty.
struct TiledMatmul {
  TiledMatmul(const MatmulProblem& matmul, const MatmulLoops& loops);

  void operator()(Frame frame) const;

  MatmulSlots slots;
  MatmulOperands operands;
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_MATMUL_TILED_MATMUL_H_
