// Distributes an attention call's tiles, or their key blocks, over the threads.
#include "eager/cpu/attention/attention.h"

#include <algorithm>
#include <cstddef>

#include "eager/cpu/attention/tiles.h"
#include "eager/cpu/loops.h"
#include "infini/rt/threads.h"

namespace infini::ops::cpu {
namespace {

using tiles::Attention;
using tiles::kMaxTileRows;
using tiles::kTileFloats;
using tiles::Range;
using tiles::Tile;

// With so few rows, attention is memory-bound.
constexpr std::size_t kMaxStreamedRows = 8;
// Total over all tiles. Each takes some workspace when streamed.
constexpr std::size_t kMaxStreamedBlocks = std::size_t{1} << 15;
constexpr std::size_t kChunksPerThread = 4;

// Computes `tile`, and those of the next heads in its `bundle`, over all their
// keys. Together they have no more rows than a tile may.
void AttendWhole(const Attention& attention, Frame frame, Tile& tile,
                 std::size_t bundle) {
  Mass masses[2][kMaxTileRows];
  alignas(kAlignment) float blends[2][kTileFloats];
  const Partials latest = attention.PartialsAt(masses[1], blends[1]);
  const std::size_t first_head = tile.key_head;
  const auto for_each_head = [&](const auto& visit) {
    for (std::size_t i = 0; i < bundle; ++i) {
      const std::size_t row = i * tile.row_count;
      attention.MoveToHead(tile, first_head + i);
      visit(attention.PartialsAt(masses[0] + row,
                                 blends[0] + row * attention.blend_stride()));
    }
    attention.MoveToHead(tile, first_head);
  };
  const Range blocks = tile.blocks();
  for (std::size_t block = blocks.first; block < blocks.end; ++block) {
    if (bundle > 1) attention.Fetch(frame, tile, bundle, block);
    for_each_head([&](const Partials& sums) {
      attention.Contribute(frame, tile, block,
                           block == blocks.first ? sums : latest);
      if (block != blocks.first) attention.Merge(tile, sums, latest);
    });
  }
  for_each_head(
      [&](const Partials& sums) { attention.Finish(frame, tile, sums); });
}

void PrepareWholeTiles(const Attention& attention, Kernel& kernel) {
  AddForEach(kernel, attention.tiles(), attention.TileCost(),
             [attention](Frame frame, std::size_t index) {
               Tile tile = attention.TileAt(frame, index);
               AttendWhole(attention, frame, tile, 1);
             });
}

// A bundle of whole tiles, for one thread.
struct Task {
  std::size_t sequence;
  std::size_t key_head;
  std::size_t first_row;
  std::size_t bundle;
};

// Lists the tasks of packed sequences, and returns the end of the list. Prompts
// go first, so that the threads end together.
Task* ListTasks(const Attention& attention, Frame frame, std::size_t threads,
                Task* tasks) {
  const AttentionProblem& problem = attention.problem();
  const std::size_t tile_rows = attention.tile_rows();
  const std::size_t is_gemv = std::min(kMaxStreamedRows, tile_rows);
  std::size_t live_sequences = 0;
  for (std::size_t sequence = 0; sequence < problem.sequences; ++sequence) {
    const std::size_t rows = attention.RowsOf(frame, sequence);
    live_sequences += rows > 0;
    for (std::size_t head = 0; rows > is_gemv && head < problem.key_heads;
         ++head) {
      for (std::size_t tile = DivideUp(rows, tile_rows); tile-- > 0;)
        *tasks++ = {sequence, head, tile * tile_rows, 1};
    }
  }
  // Bundles read faster, but must leave enough tasks for all threads.
  const std::size_t max_bundled =
      threads == 1 ? problem.key_heads
                   : std::max<std::size_t>(
                         1, live_sequences * problem.key_heads / (2 * threads));
  for (std::size_t sequence = 0; sequence < problem.sequences; ++sequence) {
    const std::size_t rows = attention.RowsOf(frame, sequence);
    if (rows == 0 || rows > is_gemv) continue;
    const std::size_t bundle =
        attention.BundleSize(std::min(max_bundled, tile_rows / rows));
    for (std::size_t head = 0; head < problem.key_heads; head += bundle)
      *tasks++ = {sequence, head, 0, bundle};
  }
  return tasks;
}

// The lengths are known only at launch. So a first step lists the tasks, and
// the second has room for as many as any lengths can give.
void PreparePackedTiles(const Attention& attention, Kernel& kernel) {
  const AttentionProblem& problem = attention.problem();
  const std::size_t max_tasks =
      problem.queries * problem.heads / attention.tile_rows() +
      std::min(problem.sequences, problem.queries) * problem.key_heads;
  const Address list = Operand(kernel.Scratch(Shape{max_tasks, sizeof(Task)},
                                              DataType::kUInt8, Device()))
                           .address();
  kernel.Add([=, threads = rt::num_threads()](Frame frame) {
    auto* tasks = reinterpret_cast<Task*>(frame[list]);
    std::fill(ListTasks(attention, frame, threads, tasks), tasks + max_tasks,
              Task{});
  });
  AddForEach(kernel, max_tasks, attention.TileCost(),
             [=](Frame frame, std::size_t index) {
               const Task task =
                   reinterpret_cast<const Task*>(frame[list])[index];
               if (task.bundle == 0) return;
               Tile tile = attention.TileAt(frame, task.sequence, task.key_head,
                                            task.first_row);
               AttendWhole(attention, frame, tile, task.bundle);
             });
}

// Split-K for decoding (flash-decoding). Threads take ranges of key blocks, for
// a bundle of tiles at once, and a second step merges the partial results from
// the workspace.
void PrepareStreamedTiles(const Attention& attention, Kernel& kernel) {
  const std::size_t tiles = attention.tiles();
  const auto reserve = [&](std::size_t floats) {
    const Tensor scratch = kernel.Scratch(
        Shape{tiles, attention.max_blocks(), attention.tile_rows(), floats},
        DataType::kFloat32, Device());
    return Accessor(Operand(scratch));
  };
  const Accessor masses = reserve(sizeof(Mass) / sizeof(float));
  const Accessor blends = reserve(attention.blend_stride());
  const auto kept = [=](Frame frame, std::size_t tile, std::size_t block) {
    return attention.PartialsAt(
        reinterpret_cast<Mass*>(masses.At(frame, tile, block)),
        reinterpret_cast<float*>(blends.At(frame, tile, block)));
  };

  const std::size_t bundle = attention.BundleSize();
  const std::size_t bundles = tiles / bundle;
  const std::size_t shares =
      std::min(attention.max_blocks(),
               DivideUp(rt::num_threads() * kChunksPerThread, bundles));
  AddForEach(kernel, bundles * shares, bundle * attention.TileCost() / shares,
             [=](Frame frame, std::size_t item) {
               const std::size_t first_tile = item % bundles * bundle;
               const std::size_t share = item / bundles;
               const Tile leader = attention.TileAt(frame, first_tile);
               const Range blocks = leader.blocks().Share(share, shares);
               for (std::size_t block = blocks.first; block < blocks.end;
                    ++block) {
                 attention.Fetch(frame, leader, bundle, block);
                 for (std::size_t tile = first_tile; tile < first_tile + bundle;
                      ++tile) {
                   attention.Contribute(frame, attention.TileAt(frame, tile),
                                        block, kept(frame, tile, block));
                 }
               }
             });
  AddForEach(kernel, tiles, attention.TileCost() / kKeyBlock,
             [=](Frame frame, std::size_t index) {
               const Tile tile = attention.TileAt(frame, index);
               const Range blocks = tile.blocks();
               const Partials sums = kept(frame, index, blocks.first);
               for (std::size_t block = blocks.first + 1; block < blocks.end;
                    ++block)
                 attention.Merge(tile, sums, kept(frame, index, block));
               attention.Finish(frame, tile, sums);
             });
}

}  // namespace

void PrepareAttention(const AttentionProblem& problem, Kernel& kernel) {
  const Attention attention(problem);
  // A lone packed query has known tiles too, whichever sequence it is in.
  if (problem.query_starts && problem.queries > 1)
    return PreparePackedTiles(attention, kernel);
  const std::size_t blocks = attention.max_blocks();
  if (attention.tile_rows() <= kMaxStreamedRows && blocks > 0 &&
      blocks <= kMaxStreamedBlocks / attention.tiles()) {
    return PrepareStreamedTiles(attention, kernel);
  }
  PrepareWholeTiles(attention, kernel);
}

}  // namespace infini::ops::cpu
