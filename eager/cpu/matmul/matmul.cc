// linear, matmul and gemm: one product, computed tile by tile.
#include "eager/ops/matmul.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/matmul/tiled_matmul.h"
#include "eager/ops/operators.h"

namespace infini::ops::cpu {

void Prepare(Product&& product, Kernel& kernel) {
  if (product.out->numel() == 0) return;
  const TiledProduct tiled(product, kernel);
  AddForEach(kernel, tiled.tiles(), tiled.tile_cost(), tiled);
}

}  // namespace infini::ops::cpu
