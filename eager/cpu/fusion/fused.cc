// Fused elementwise kernels, alone or as the epilogue of matmul tiles.
#include "eager/cpu/fusion/fused.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <variant>
#include <vector>

#include "eager/cpu/fusion/interpreter.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/matmul/tiled_matmul.h"

namespace infini::ops::cpu {
namespace {

void PrepareElementwise(const FusedElementwise& elementwise, Kernel& kernel) {
  // A large kernel is memory-bound, and long sequential reads are fastest.
  constexpr std::size_t kMaxShareLength = std::size_t{1} << 18;
  constexpr std::size_t kEnoughChunks = 32;
  const Bytecode* code = kernel.Keep(
      std::make_shared<Bytecode>(elementwise, 0, /*may_stream=*/true));
  const std::size_t size = elementwise.size;
  const std::size_t share =
      AlignUp(std::max(DivideUp(kChunkCost, code->cost),
                       std::min(size / kEnoughChunks, kMaxShareLength)));
  kernel.AddChunks(
      DivideUp(size, share),
      [code, size, share, streams = code->streams()](Frame frame,
                                                     std::size_t chunk) {
        const std::size_t begin = chunk * share;
        const std::size_t end = std::min(size, begin + share);
        Interpreter(*code, frame, end - begin).Run(begin, end);
        if (streams) FinishStreaming();
      },
      std::min(size, share) * code->cost);
}

class MatmulsThenEpilogue {
 public:
  MatmulsThenEpilogue(const Computation& computation,
                      Int8Activations& activations, Kernel& kernel)
      : code_(computation.elementwise, computation.matmuls.size()),
        columns_(computation.matmuls[0]->out->size(-1)) {
    for (const MatmulProblem* matmul : computation.matmuls)
      matmuls_.emplace_back(*matmul, activations, kernel);
  }

  std::size_t tiles() const { return matmuls_[0].tiles(); }

  std::size_t tile_cost() const {
    const TiledMatmul::Tile tile = matmuls_[0].TileAt(0);
    std::size_t cost = tile.rows * tile.columns * code_.cost;
    for (const TiledMatmul& matmul : matmuls_) cost += matmul.tile_cost();
    return cost;
  }

  void operator()(Frame frame, std::size_t index) const {
    alignas(kAlignment) float sums[Computation::kMaxMatmuls]
                                  [TiledMatmul::kTileSize];
    const TiledMatmul::Tile tile = matmuls_[0].TileAt(index);
    for (std::size_t i = 0; i < matmuls_.size(); ++i)
      matmuls_[i].Compute(frame, tile, sums[i]);
    Interpreter machine(code_, frame, tile.columns);
    for (std::size_t row = 0; row < tile.rows; ++row) {
      float* const rows[] = {sums[0] + row * kTileColumns,
                             sums[1] + row * kTileColumns};
      const std::size_t begin = (tile.row + row) * columns_ + tile.column;
      machine.Run(begin, begin + tile.columns, rows);
    }
  }

 private:
  std::vector<TiledMatmul> matmuls_;
  Bytecode code_;
  std::size_t columns_;
};

void PrepareComputation(const Computation& computation, Kernel& kernel) {
  if (computation.matmuls.empty())
    return PrepareElementwise(computation.elementwise, kernel);
  Int8Activations activations;
  const MatmulsThenEpilogue* work = kernel.Keep(
      std::make_shared<MatmulsThenEpilogue>(computation, activations, kernel));
  AddForEach(kernel, work->tiles(), work->tile_cost(),
             [work](Frame frame, std::size_t tile) { (*work)(frame, tile); });
}

// Matmuls with quantised weights, such as those for Q, K and V, share the
// quantising of their input. The scheduler pools any other steps by itself.
bool PrepareSiblings(Span<Computation> computations, Kernel& kernel) {
  const auto is_quantized = [](const Computation& computation) {
    return !computation.matmuls.empty() &&
           IntegerProduct::Takes(*computation.matmuls[0]->b);
  };
  if (!std::ranges::all_of(computations, is_quantized)) return false;

  using Sibling = std::variant<TiledMatmul, MatmulsThenEpilogue>;
  const auto siblings = std::make_shared<std::deque<Sibling>>();
  Int8Activations activations;
  for (const Computation& computation : computations) {
    if (computation.elementwise.statements.empty()) {
      siblings->emplace_back(std::in_place_type<TiledMatmul>,
                             *computation.matmuls[0], activations, kernel);
    } else {
      siblings->emplace_back(std::in_place_type<MatmulsThenEpilogue>,
                             computation, activations, kernel);
    }
  }
  const auto count = [](const auto& work) { return work.tiles(); };
  const auto weigh = [](const auto& work) { return work.tile_cost(); };
  std::size_t tiles = 0;
  std::size_t cost = 0;
  for (const Sibling& sibling : *siblings) {
    tiles += std::visit(count, sibling);
    cost = std::max(cost, std::visit(weigh, sibling));
  }
  AddForEach(
      kernel, tiles, cost,
      [count, all = kernel.Keep(siblings)](Frame frame, std::size_t tile) {
        auto sibling = all->begin();
        for (; tile >= std::visit(count, *sibling); ++sibling)
          tile -= std::visit(count, *sibling);
        std::visit([&](const auto& work) { work(frame, tile); }, *sibling);
      });
  return true;
}

}  // namespace

FusedKernels FindFusedKernels() {
  return {.compute = &PrepareComputation,
          .normalize = &PrepareElementwiseThenNorm,
          .rotate_and_cache = &PrepareRotaryThenCacheWrite,
          .batch = &PrepareSiblings,
          .can_join_gemv_group = nullptr,
          .gemv_group = nullptr};
}

}  // namespace infini::ops::cpu
