// Formulas, alone or on the tiles of matrix products.
#include "eager/cpu/fusion/fused.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "eager/cpu/fusion/interpreter.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/matmul/tiled_matmul.h"

namespace infini::ops::cpu {
namespace {

void PrepareFormula(const Formula& formula, Kernel& kernel) {
  // A large formula waits for memory, which is fastest in long unbroken reads.
  constexpr std::size_t kLongestShare = std::size_t{1} << 18;
  constexpr std::size_t kEnoughChunks = 32;
  const FormulaCode* code = kernel.Keep(
      std::make_shared<FormulaCode>(formula, 0, /*may_stream=*/true));
  const std::size_t size = formula.size;
  const std::size_t share =
      AlignUp(std::max(DivideUp(kChunkCost, code->cost),
                       std::min(size / kEnoughChunks, kLongestShare)));
  kernel.AddChunks(
      DivideUp(size, share),
      [code, size, share, streams = code->streams()](Frame frame,
                                                     std::size_t chunk) {
        const std::size_t begin = chunk * share;
        const std::size_t end = std::min(size, begin + share);
        FormulaMachine(*code, frame, end - begin).Run(begin, end);
        if (streams) FinishStreaming();
      },
      std::min(size, share) * code->cost);
}

class ProductsThenFormula {
 public:
  ProductsThenFormula(const Computation& computation, Kernel& kernel)
      : code_(computation.formula, computation.products.size()),
        columns_(computation.products[0]->out->size(-1)) {
    for (const Product* product : computation.products)
      products_.emplace_back(*product, kernel);
  }

  std::size_t tiles() const { return products_[0].tiles(); }

  std::size_t tile_cost() const {
    const TiledProduct::Tile tile = products_[0].TileAt(0);
    std::size_t cost = tile.rows * tile.columns * code_.cost;
    for (const TiledProduct& product : products_) cost += product.tile_cost();
    return cost;
  }

  void Run(Frame frame, std::size_t index) const {
    alignas(kAlignment) float sums[Computation::kMostProducts]
                                  [TiledProduct::kTileSize];
    const TiledProduct::Tile tile = products_[0].TileAt(index);
    for (std::size_t i = 0; i < products_.size(); ++i)
      products_[i].Compute(frame, tile, sums[i]);
    FormulaMachine machine(code_, frame, tile.columns);
    for (std::size_t row = 0; row < tile.rows; ++row) {
      float* const rows[] = {sums[0] + row * kTileColumns,
                             sums[1] + row * kTileColumns};
      const std::size_t begin = (tile.row + row) * columns_ + tile.column;
      machine.Run(begin, begin + tile.columns, rows);
    }
  }

 private:
  std::vector<TiledProduct> products_;
  FormulaCode code_;
  std::size_t columns_;
};

void PrepareComputation(const Computation& computation, Kernel& kernel) {
  if (computation.products.empty())
    return PrepareFormula(computation.formula, kernel);
  const ProductsThenFormula* work =
      kernel.Keep(std::make_shared<ProductsThenFormula>(computation, kernel));
  AddForEach(kernel, work->tiles(), work->tile_cost(),
             [work](Frame frame, std::size_t tile) { work->Run(frame, tile); });
}

}  // namespace

FusedKernels FindFusedKernels() {
  return {.compute = &PrepareComputation,
          .normalize = &PrepareFormulaThenNorm,
          .rotate_and_cache = &PrepareRotaryThenCacheWrite,
          .batch = nullptr};
}

}  // namespace infini::ops::cpu
