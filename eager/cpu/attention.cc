// A row is one head of one query. The rows that share a key head go in tiles,
// which read each key once. Each block of keys contributes to a row by itself,
// and the contributions are merged in order of position. So a row's bits are
// the same in any tile, and whichever threads compute its blocks.
#include "eager/cpu/attention.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "eager/checks/common.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/runs.h"
#include "eager/cpu/simd/attention.h"
#include "infini/rt/threads.h"

namespace infini::ops::cpu {
namespace {

constexpr std::size_t kMostTileRows = 48;
// Of each buffer on the stack. Wider heads get fewer rows.
constexpr std::size_t kTileFloats = kMostTileRows * 128;
static_assert(kTileFloats >= kMaxHeadSize);

// With so few rows, memory sets the pace.
constexpr std::size_t kMostStreamedRows = 8;
// Of all tiles together. Each takes some workspace when streamed.
constexpr std::size_t kMostStreamedBlocks = std::size_t{1} << 15;
// Of one position's keys in a bundle. A block of them stays in the L2 cache.
constexpr std::size_t kMostBundleBytes = 1024;
constexpr std::size_t kChunksPerThread = 4;
constexpr std::size_t kCacheLine = 64;

// Positions from `first` up to, but without, `end`.
struct Range {
  bool empty() const { return first >= end; }
  std::size_t size() const { return empty() ? 0 : end - first; }
  // The part that lies in `bounds`, counted from their start.
  Range Within(Range bounds) const {
    return {std::clamp(first, bounds.first, bounds.end) - bounds.first,
            std::clamp(end, bounds.first, bounds.end) - bounds.first};
  }
  // One of `count` nearly equal parts. The last ones may be empty.
  Range Share(std::size_t index, std::size_t count) const {
    const auto start = [&](std::size_t i) {
      return first + i * (size() / count) + std::min(i, size() % count);
    };
    return {start(index), start(index + 1)};
  }

  std::size_t first;
  std::size_t end;
};

struct Row {
  std::size_t query;
  std::size_t head;
  std::int64_t position;
  Range visible;
};

struct Tile {
  Range blocks() const {
    if (keys.empty()) return {0, 0};
    return {keys.first / kKeyBlock, DivideUp(keys.end, kKeyBlock)};
  }

  std::size_t sequence;
  std::size_t place;  // See QuerySpan.
  std::size_t key_head;
  Range keys;  // All that some row sees.
  std::size_t row_count;
  Row rows[kMostTileRows];
};

// The keys of one block that a tile sees.
struct Block {
  Range padded;  // Whole vectors of positions, so that a key keeps its lane.
  Range real;    // Within those.
  const void* keys[kKeyBlock];
  const void* values[kKeyBlock];
};

class Attention {
 public:
  explicit Attention(const AttentionProblem& problem)
      : problem_(problem),
        group_(problem.heads / problem.key_heads),
        key_bytes_(problem.key_width *
                   rt::kDataTypeToSize.at(problem.keys.dtype())),
        value_bytes_(problem.value_width *
                     rt::kDataTypeToSize.at(problem.values.dtype())),
        blend_stride_(AlignUp(problem.value_width, kVectorMultiple)),
        scale_(static_cast<float>(problem.scale.value_or(
            1 / std::sqrt(std::max<std::size_t>(problem.key_width, 1))))),
        query_reader_(problem.query.dtype(), problem.query.stride(3)),
        mask_reader_(problem.mask.dtype(), problem.mask.stride(3)),
        writer_(problem.out.dtype(), problem.out.stride(3)),
        routines_(&FindAttentionRoutines(problem.keys.dtype())),
        blend_(FindAttentionRoutines(problem.values.dtype()).blend) {
    const std::size_t widest =
        std::max({problem.key_width, blend_stride_, kVectorMultiple});
    const std::size_t rows = problem.queries * group_;
    tile_rows_ = std::min({rows, kMostTileRows, kTileFloats / widest});
    tiles_per_head_ = DivideUp(rows, tile_rows_);
  }

  const AttentionProblem& problem() const { return problem_; }
  std::size_t tiles() const {
    return problem_.sequences * problem_.key_heads * tiles_per_head_;
  }
  std::size_t tile_rows() const { return tile_rows_; }
  std::size_t blend_stride() const { return blend_stride_; }
  std::size_t most_blocks() const {
    return DivideUp(problem_.map.capacity(), kKeyBlock);
  }
  // In kChunkCost's unit. Reading a key costs as much as using it for 4 rows.
  std::size_t TileCost() const {
    const auto keys =
        std::min<std::size_t>(problem_.map.capacity(), kChunkCost);
    return (keys + 16) * (tile_rows_ + 4) *
           (problem_.key_width + problem_.value_width) / 4;
  }

  Partials PartialsAt(Mass* masses, float* blends) const {
    return {masses, blends, problem_.value_width, blend_stride_};
  }

  std::size_t RowsOf(Frame frame, std::size_t sequence) const {
    return QueriesOf(frame, sequence).count * group_;
  }

  // Only if the sequences are not packed.
  Tile TileAt(Frame frame, std::size_t index) const;
  Tile TileAt(Frame frame, std::size_t sequence, std::size_t key_head,
              std::size_t first_row) const;

  void MoveToHead(Tile& tile, std::size_t key_head) const {
    if (key_head == tile.key_head) return;
    for (std::size_t r = 0; r < tile.row_count; ++r)
      tile.rows[r].head += (key_head - tile.key_head) * group_;
    tile.key_head = key_head;
  }

  // How many tiles to stream together: those of up to `most` neighbouring
  // heads, where their keys are interleaved in memory.
  std::size_t BundleSize(std::size_t most) const;
  std::size_t BundleSize() const {
    return BundleSize(tiles_per_head_ > 1 ? 1 : problem_.key_heads);
  }
  // Reads a block of the `bundle` that starts at `tile`, in order of address.
  // The hardware's prefetcher follows that, but not the hops of a single head.
  void Fetch(Frame frame, const Tile& tile, std::size_t bundle,
             std::size_t block_index) const;

  void Contribute(Frame frame, const Tile& tile, std::size_t block_index,
                  const Partials& to) const;

  void Merge(const Tile& tile, const Partials& to,
             const Partials& later) const {
    routines_->merge(to, later, tile.row_count);
  }

  // `sums` holds the merged contributions, if the tile has blocks.
  void Finish(Frame frame, const Tile& tile, const Partials& sums) const;

 private:
  QuerySpan QueriesOf(Frame frame, std::size_t sequence) const {
    return QuerySpan::Of(frame, sequence, problem_.queries,
                         problem_.query_starts);
  }
  Block Locate(Frame frame, const Tile& tile, std::size_t index) const;
  void AddSlopes(Frame frame, const Tile& tile, const Block& block,
                 float* scores) const;
  void AddMask(Frame frame, const Tile& tile, const Block& block,
               float* scores) const;

  AttentionProblem problem_;
  std::size_t group_;
  std::size_t key_bytes_;
  std::size_t value_bytes_;
  std::size_t blend_stride_;
  std::size_t tile_rows_;
  std::size_t tiles_per_head_;
  float scale_;
  RunReader query_reader_;
  RunReader mask_reader_;
  RunWriter writer_;
  const AttentionRoutines* routines_;
  decltype(AttentionRoutines::blend) blend_;
};

Tile Attention::TileAt(Frame frame, std::size_t index) const {
  // Late queries see most keys. They go first, so the threads end together.
  const std::size_t first_row =
      (tiles_per_head_ - 1 - index % tiles_per_head_) * tile_rows_;
  const std::size_t head = index / tiles_per_head_;
  return TileAt(frame, head / problem_.key_heads, head % problem_.key_heads,
                first_row);
}

Tile Attention::TileAt(Frame frame, std::size_t sequence, std::size_t key_head,
                       std::size_t first_row) const {
  const QuerySpan queries = QueriesOf(frame, sequence);
  Tile tile;
  tile.sequence = sequence;
  tile.place = queries.place;
  tile.key_head = key_head;
  tile.row_count = std::min(tile_rows_, queries.count * group_ - first_row);

  const std::int64_t begin = problem_.map.Begin(frame, tile.sequence);
  const std::int64_t end = problem_.map.End(frame, tile.sequence);
  const std::int64_t origin =
      problem_.aligns_ends ? end - static_cast<std::int64_t>(queries.count) : 0;
  const auto clamp = [=](std::int64_t position) {
    return static_cast<std::size_t>(std::clamp(position, begin, end));
  };
  std::size_t query = first_row / group_;
  std::size_t member = first_row % group_;
  for (std::size_t r = 0; r < tile.row_count; ++r) {
    const std::int64_t position = origin + static_cast<std::int64_t>(query);
    tile.rows[r] = {query,
                    tile.key_head * group_ + member,
                    position,
                    {clamp(position - problem_.window.left),
                     clamp(position + problem_.window.right + 1)}};
    if (++member == group_) {
      member = 0;
      ++query;
    }
  }
  tile.keys = {tile.rows[0].visible.first,
               tile.rows[tile.row_count - 1].visible.end};
  return tile;
}

Block Attention::Locate(Frame frame, const Tile& tile,
                        std::size_t index) const {
  Block block;
  const Range seen{std::max(tile.keys.first, index * kKeyBlock),
                   std::min(tile.keys.end, (index + 1) * kKeyBlock)};
  block.padded = {seen.first - seen.first % kVectorMultiple,
                  AlignUp(seen.end, kVectorMultiple)};
  const Range real = block.real = seen.Within(block.padded);

  const auto page_size = static_cast<std::size_t>(problem_.map.page_size());
  const std::ptrdiff_t key_stride = problem_.keys.stride(1);
  const std::ptrdiff_t value_stride = problem_.values.stride(1);
  for (std::size_t k = real.first; k < real.end;) {
    const std::size_t position = block.padded.first + k;
    const std::int64_t page = problem_.map.PageOf(
        frame, tile.sequence, static_cast<std::int64_t>(position));
    const std::size_t row = position % page_size;
    const std::byte* key = problem_.keys.At(frame, page, row, tile.key_head);
    const std::byte* value =
        problem_.values.At(frame, page, row, tile.key_head);
    for (const std::size_t end = std::min(real.end, k + page_size - row);
         k < end; ++k, key += key_stride, value += value_stride) {
      block.keys[k] = key;
      block.values[k] = value;
    }
  }
  // The padding's scores get masked, so any readable key will do.
  const void* filler = block.keys[real.first];
  std::fill(block.keys, block.keys + real.first, filler);
  std::fill(block.keys + real.end, block.keys + block.padded.size(), filler);
  return block;
}

std::size_t Attention::BundleSize(std::size_t most) const {
  if (std::cmp_not_equal(problem_.keys.stride(2), key_bytes_) ||
      std::cmp_not_equal(problem_.values.stride(2), value_bytes_)) {
    return 1;
  }
  std::size_t size = std::clamp<std::size_t>(
      kMostBundleBytes / std::max(key_bytes_, kCacheLine), 1,
      std::min(most, problem_.key_heads));
  while (problem_.key_heads % size != 0) --size;
  return size;
}

void Attention::Fetch(Frame frame, const Tile& tile, std::size_t bundle,
                      std::size_t block_index) const {
  const auto read = [](const void* start, std::size_t bytes) {
    for (std::size_t i = 0; i < bytes; i += kCacheLine) {
      [[maybe_unused]] const char byte =
          static_cast<const volatile char*>(start)[i];
    }
  };
  const Block block = Locate(frame, tile, block_index);
  for (std::size_t k = block.real.first; k < block.real.end; ++k) {
    read(block.keys[k], bundle * key_bytes_);
    read(block.values[k], bundle * value_bytes_);
  }
}

void Attention::Contribute(Frame frame, const Tile& tile,
                           std::size_t block_index, const Partials& to) const {
  alignas(kAlignment) float buffer[kTileFloats];
  const float* queries[kMostTileRows];
  for (std::size_t r = 0; r < tile.row_count; ++r) {
    const Row& row = tile.rows[r];
    queries[r] = query_reader_.Read(
        problem_.query.At(frame, tile.place, row.query, row.head), 0,
        problem_.key_width, buffer + r * problem_.key_width);
  }
  const Block block = Locate(frame, tile, block_index);
  const std::size_t count = block.padded.size();
  alignas(kAlignment) float scores[kMostTileRows * kKeyBlock];
  routines_->score(scores, queries, tile.row_count, scale_,
                   {block.keys, count, key_bytes_});
  for (std::size_t r = 0; problem_.softcap > 0 && r < tile.row_count; ++r)
    routines_->cap(scores + r * kKeyBlock, count, problem_.softcap);
  if (problem_.slopes) AddSlopes(frame, tile, block, scores);
  if (problem_.mask) AddMask(frame, tile, block, scores);
  for (std::size_t r = 0; r < tile.row_count; ++r) {
    const Range visible = tile.rows[r].visible.Within(block.padded);
    float* row = scores + r * kKeyBlock;
    std::fill(row, row + visible.first, kMasked);
    std::fill(row + visible.end, row + count, kMasked);
  }
  routines_->weigh(scores, tile.row_count, count, to.masses);
  blend_(to, scores + block.real.first, tile.row_count,
         {block.values + block.real.first, block.real.size(), value_bytes_});
}

void Attention::AddSlopes(Frame frame, const Tile& tile, const Block& block,
                          float* scores) const {
  for (std::size_t r = 0; r < tile.row_count; ++r, scores += kKeyBlock) {
    const Row& row = tile.rows[r];
    const float slope = *reinterpret_cast<const float*>(
        problem_.slopes.At(frame, tile.sequence, row.head));
    for (std::size_t k = block.real.first; k < block.real.end; ++k) {
      const auto position = static_cast<std::int64_t>(block.padded.first + k);
      scores[k] -=
          slope * static_cast<float>(std::abs(row.position - position));
    }
  }
}

void Attention::AddMask(Frame frame, const Tile& tile, const Block& block,
                        float* scores) const {
  alignas(kAlignment) float biases[kKeyBlock] = {};
  float* real = biases + block.real.first;
  const std::size_t count = block.real.size();
  const std::byte* converted = nullptr;
  for (std::size_t r = 0; r < tile.row_count; ++r, scores += kKeyBlock) {
    const Row& row = tile.rows[r];
    const std::byte* mask =
        problem_.mask.At(frame, tile.sequence, row.head, row.query,
                         block.padded.first + block.real.first);
    // A mask of padding is the same for every query.
    if (mask != converted) {
      converted = mask;
      const float* read = mask_reader_.Read(mask, 0, count, real);
      if (!rt::IsFloat(problem_.mask.dtype())) {
        for (std::size_t k = 0; k < count; ++k)
          real[k] = read[k] == 0 ? kMasked : 0;
      } else if (read != real) {
        std::copy_n(read, count, real);
      }
    }
    routines_->add_biases(scores, biases, block.padded.size());
  }
}

void Attention::Finish(Frame frame, const Tile& tile,
                       const Partials& sums) const {
  if (tile.keys.empty()) {
    std::fill_n(sums.masses, tile.row_count, Mass{kMasked, 0});
    std::fill_n(sums.blends, tile.row_count * sums.stride, 0.0F);
  }
  routines_->normalize(sums, tile.row_count);
  for (std::size_t r = 0; r < tile.row_count; ++r) {
    const Row& row = tile.rows[r];
    writer_.Write(problem_.out.At(frame, tile.place, row.query, row.head), 0,
                  problem_.value_width, sums.blends + r * sums.stride);
    if (!problem_.log_sums) continue;
    const Mass mass = sums.masses[r];
    *reinterpret_cast<float*>(
        problem_.log_sums.At(frame, tile.place, row.head, row.query)) =
        mass.total == 0 ? -kMasked : mass.max + std::log(mass.total);
  }
}

// Takes `tile`, and those of the next heads in its `bundle`, from start to
// finish. Together they have no more rows than a tile may.
void AttendWhole(const Attention& attention, Frame frame, Tile& tile,
                 std::size_t bundle) {
  Mass masses[2][kMostTileRows];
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
  const std::size_t few_rows = std::min(kMostStreamedRows, tile_rows);
  std::size_t live_sequences = 0;
  for (std::size_t sequence = 0; sequence < problem.sequences; ++sequence) {
    const std::size_t rows = attention.RowsOf(frame, sequence);
    live_sequences += rows > 0;
    for (std::size_t head = 0; rows > few_rows && head < problem.key_heads;
         ++head) {
      for (std::size_t tile = DivideUp(rows, tile_rows); tile-- > 0;)
        *tasks++ = {sequence, head, tile * tile_rows, 1};
    }
  }
  // Bundles read faster, but must leave enough tasks to share out.
  const std::size_t most_bundled =
      threads == 1 ? problem.key_heads
                   : std::max<std::size_t>(
                         1, live_sequences * problem.key_heads / (2 * threads));
  for (std::size_t sequence = 0; sequence < problem.sequences; ++sequence) {
    const std::size_t rows = attention.RowsOf(frame, sequence);
    if (rows == 0 || rows > few_rows) continue;
    const std::size_t bundle =
        attention.BundleSize(std::min(most_bundled, tile_rows / rows));
    for (std::size_t head = 0; head < problem.key_heads; head += bundle)
      *tasks++ = {sequence, head, 0, bundle};
  }
  return tasks;
}

// The lengths are known only at launch. So a first step lists the tasks, and
// the second has room for as many as any lengths can give.
void PreparePackedTiles(const Attention& attention, Kernel& kernel) {
  const AttentionProblem& problem = attention.problem();
  const std::size_t most_tasks =
      problem.queries * problem.heads / attention.tile_rows() +
      std::min(problem.sequences, problem.queries) * problem.key_heads;
  const Address list = Operand(kernel.Scratch(Shape{most_tasks, sizeof(Task)},
                                              DataType::kUInt8, Device()))
                           .address();
  kernel.Add([=, threads = rt::num_threads()](Frame frame) {
    auto* tasks = reinterpret_cast<Task*>(frame[list]);
    std::fill(ListTasks(attention, frame, threads, tasks), tasks + most_tasks,
              Task{});
  });
  AddForEach(kernel, most_tasks, attention.TileCost(),
             [=](Frame frame, std::size_t index) {
               const Task task =
                   reinterpret_cast<const Task*>(frame[list])[index];
               if (task.bundle == 0) return;
               Tile tile = attention.TileAt(frame, task.sequence, task.key_head,
                                            task.first_row);
               AttendWhole(attention, frame, tile, task.bundle);
             });
}

// For decoding. Threads take runs of blocks, for a bundle of tiles at once, and
// the contributions wait in the workspace for a second step.
void PrepareStreamedTiles(const Attention& attention, Kernel& kernel) {
  const std::size_t tiles = attention.tiles();
  const auto reserve = [&](std::size_t floats) {
    const Tensor scratch = kernel.Scratch(
        Shape{tiles, attention.most_blocks(), attention.tile_rows(), floats},
        DataType::kFloat32, Device());
    return Grid(Operand(scratch));
  };
  const Grid masses = reserve(sizeof(Mass) / sizeof(float));
  const Grid blends = reserve(attention.blend_stride());
  const auto kept = [=](Frame frame, std::size_t tile, std::size_t block) {
    return attention.PartialsAt(
        reinterpret_cast<Mass*>(masses.At(frame, tile, block)),
        reinterpret_cast<float*>(blends.At(frame, tile, block)));
  };

  const std::size_t bundle = attention.BundleSize();
  const std::size_t bundles = tiles / bundle;
  const std::size_t shares =
      std::min(attention.most_blocks(),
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
  if (problem.query_starts) return PreparePackedTiles(attention, kernel);
  const std::size_t blocks = attention.most_blocks();
  if (attention.tile_rows() <= kMostStreamedRows && blocks > 0 &&
      blocks <= kMostStreamedBlocks / attention.tiles()) {
    return PrepareStreamedTiles(attention, kernel);
  }
  PrepareWholeTiles(attention, kernel);
}

}  // namespace infini::ops::cpu
