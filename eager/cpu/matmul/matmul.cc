// linear, matmul and gemm: one product, computed tile by tile.
#include "eager/cpu/loops.h"
#include "eager/cpu/tiled_product.h"
#include "eager/operators.h"
#include "eager/product.h"

namespace infini::ops::cpu {

void Prepare(Product&& product, Kernel& kernel) {
  if (product.out->numel() == 0) return;
  const TiledProduct tiled(product, kernel);
  AddForEach(kernel, tiled.tiles(), tiled.tile_cost(), tiled);
}

}  // namespace infini::ops::cpu
