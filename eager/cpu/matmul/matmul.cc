// linear, matmul and gemm: one tiled GEMM.
#include "eager/ops/matmul.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/matmul/tiled_matmul.h"
#include "eager/ops/operators.h"

namespace infini::ops::cpu {

void Prepare(MatmulProblem&& matmul, Kernel& kernel) {
  if (matmul.out->numel() == 0) return;
  Int8Activations activations;
  const TiledMatmul tiled(matmul, activations, kernel);
  AddForEach(kernel, tiled.tiles(), tiled.tile_cost(), tiled);
}

}  // namespace infini::ops::cpu
