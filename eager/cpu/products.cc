// linear, matmul and gemm: one product, computed tile by tile.
#include "eager/cpu/loops.h"
#include "eager/cpu/tiled_product.h"
#include "eager/operators.h"
#include "eager/product.h"

namespace infini::ops::cpu {
namespace {

void PrepareProduct(const Product& product, Kernel& kernel) {
  if (product.out->numel() == 0) return;
  const TiledProduct tiled(product, kernel);
  AddForEach(kernel, tiled.tiles(), tiled.tile_cost(), tiled);
}

}  // namespace

void Prepare(const LinearArgs& args, Kernel& kernel) {
  PrepareProduct(Product(args), kernel);
}

void Prepare(const MatmulArgs& args, Kernel& kernel) {
  PrepareProduct(Product(args), kernel);
}

void Prepare(const GemmArgs& args, Kernel& kernel) {
  PrepareProduct(Product(args), kernel);
}

}  // namespace infini::ops::cpu
