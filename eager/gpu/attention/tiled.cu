// FlashAttention-style prefill in float32. A block runs a tile of queries, from
// the heads of one group, against tiles of its keys. Both matmuls are
// register-tiled: a thread multiplies a few rows by 8 columns. Only one tile of
// scores is ever materialised.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "eager/gpu/attention/attention.h"
#include "eager/gpu/reduce.h"
#include "eager/gpu/tuning.h"

namespace infini::ops::gpu {
namespace {

// Neighbouring lanes that share rows, and the teams of a block.
constexpr unsigned kTeam = 8;
constexpr unsigned kTeams = 16;
// A tile's keys, and the channels that are in shared memory at a time.
constexpr unsigned kKeys = kTeam * kPackSize;
constexpr unsigned kSlice = kTeam * kPackSize;

// What one access to shared memory moves.
struct alignas(16) Quad {
  float values[4];
};

// A row of a tile. Its extra quad avoids bank conflicts between rows. Channels
// lie with all packs' lower halves first, which avoids them within a row.
struct Line {
  INFINI_DEVICE void SetPack(unsigned index, const Pack<float>& pack) {
    quads[index] = {{pack[0], pack[1], pack[2], pack[3]}};
    quads[kTeam + index] = {{pack[4], pack[5], pack[6], pack[7]}};
  }

  INFINI_DEVICE Pack<float> PackAt(unsigned index) const {
    const Quad lower = quads[index];
    const Quad upper = quads[kTeam + index];
    Pack<float> pack;
    INFINI_FOR_PACK(i) pack[i] = (i < 4 ? lower : upper).values[i % 4];
    return pack;
  }

  // Scores and weights lie in order.
  INFINI_DEVICE float& ForKey(unsigned key) {
    return quads[key / 4].values[key % 4];
  }

  Quad quads[2 * kTeam + 1];
};

INFINI_DEVICE unsigned Team() { return ThreadIndex() / kTeam; }
INFINI_DEVICE unsigned Member() { return ThreadIndex() % kTeam; }
// Number `i` of the keys that this thread scores.
INFINI_DEVICE unsigned OwnKey(unsigned i) { return i * kTeam + Member(); }

// Fills `lines` with a slice of the rows at `offsets`.
template <unsigned kLines>
INFINI_DEVICE void LoadSlice(const Rows& rows, std::size_t first_channel,
                             const std::ptrdiff_t (&offsets)[kLines],
                             Line (&lines)[kLines]) {
  Pack<float> packs[kLines / kTeams];
  rows.Load(
      first_channel + Member() * kPackSize,
      [&](unsigned i) { return offsets[i * kTeams + Team()]; }, packs);
  INFINI_DEVICE_UNROLL for (unsigned i = 0; i < kLines / kTeams; ++i) {
    lines[i * kTeams + Team()].SetPack(Member(), packs[i]);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): they declare their index.
#define INFINI_FOR_ROWS(r) \
  INFINI_DEVICE_UNROLL for (unsigned r = 0; r < kRows; ++r)
#define INFINI_FOR_SLICES(s) \
  INFINI_DEVICE_UNROLL for (unsigned s = 0; s < kSlices; ++s)
// NOLINTEND(bugprone-macro-parentheses)

// A sequence has a row for each query and each head of the group. A team has
// kRows of them, and a block kSlices of their results' channels.
template <unsigned kRows, unsigned kSlices>
struct TiledKernel {
  static constexpr unsigned kThreads = kTeams * kTeam;
  static constexpr unsigned kMinBlocks = kRows * kSlices > 4 ? 2 : 3;
  static constexpr unsigned kTileRows = kTeams * kRows;

  // At most 40 of the 48 KiB that every vendor's block has.
  struct Memory {
    Line left[kTileRows];  // Queries, then weights.
    Line right[kKeys];     // Keys, then values.
    Attention::Query rows[kTileRows];
    std::ptrdiff_t queries[kTileRows];
    std::ptrdiff_t keys[kKeys];
    std::ptrdiff_t values[kKeys];
  };

  struct Tile {
    std::size_t sequence;
    std::size_t first_row;
    std::size_t rows;  // Of the whole sequence.
  };

  // Of each key head. A packed sequence s that starts at row r has its tiles
  // from number r / kTileRows + s on, which leaves room for any lengths.
  INFINI_HOST_DEVICE std::size_t tiles() const {
    const std::size_t rows = attention.queries * attention.group;
    if (attention.query_starts) return rows / kTileRows + attention.sequences;
    return attention.sequences * DivideUp(rows, kTileRows);
  }

  // The blocks that share the channels of wider values. Each scores all keys.
  INFINI_HOST_DEVICE std::size_t parts() const {
    return DivideUp(attention.value_packs(), kSlices * kTeam);
  }

  INFINI_DEVICE Tile TileAt(Frame frame, std::size_t index) const {
    const std::size_t group = attention.group;
    if (!attention.query_starts) {
      const std::size_t rows = attention.queries * group;
      const std::size_t each = DivideUp(rows, kTileRows);
      return {index / each, index % each * kTileRows, rows};
    }
    const std::size_t sequence = attention.LastSequence(
        frame, [&](std::size_t number, std::size_t start) {
          return start * group / kTileRows + number <= index;
        });
    if (sequence == attention.sequences) return {};
    const QuerySpan span = attention.QueriesOf(frame, sequence);
    return {sequence,
            (index - span.place * group / kTileRows - sequence) * kTileRows,
            span.count > kFewQueries ? span.count * group : 0};
  }

  // cuDNN multiplies a hidden value by 0, so a NaN or an infinity there gives
  // NaN. A row that a mask hides, or all but hides, may give NaN or zeros.
  INFINI_DEVICE bool LibraryMayBeWrong(Frame frame, unsigned rows,
                                       std::size_t channel,
                                       const Memory& memory) const {
    unsigned doubts = 0;
    INFINI_FOR_ROWS(r) {
      const unsigned row = Team() * kRows + r;
      float magnitude = 0;
      INFINI_FOR_SLICES(s) {
        const std::size_t begin = channel + s * kSlice + Member() * kPackSize;
        if (row >= rows || begin >= attention.value_width) continue;
        const Pack<float> pack =
            attention.ResultOf(frame, memory.rows[row]).Load(begin);
        INFINI_FOR_PACK(i) magnitude += std::abs(pack[i]);
      }
      magnitude = ReduceLanes(magnitude, Plus(), kTeam);
      doubts |= row < rows && !(magnitude > 0 && magnitude < -kMasked);
    }
    return ReduceBlock(doubts, Plus()) > 0;
  }

  // Adds the dot products over a slice's first `packs`.
  static INFINI_DEVICE void AddDots(const Memory& memory, unsigned packs,
                                    Pack<float> (&dots)[kRows]) {
    for (unsigned half = 0; half < 2 * packs; ++half) {
      const unsigned quad = half % 2 * kTeam + half / 2;
      Quad queries[kRows];
      INFINI_FOR_ROWS(r)
      queries[r] = memory.left[Team() * kRows + r].quads[quad];
      INFINI_FOR_PACK(k) {
        const Quad key = memory.right[OwnKey(k)].quads[quad];
        INFINI_FOR_ROWS(r) {
          INFINI_DEVICE_UNROLL for (unsigned c = 0; c < 4; ++c) {
            dots[r][k] += queries[r].values[c] * key.values[c];
          }
        }
      }
    }
  }

  // Turns dot products into scores. It may use this thread's weights as room.
  INFINI_DEVICE void Score(Frame frame, std::int64_t start, Memory& memory,
                           Pack<float> (&dots)[kRows]) const {
    const unsigned first = Team() * kRows;
    bool exists[kPackSize];
    INFINI_FOR_PACK(k) exists[k] = memory.keys[OwnKey(k)] != kNoRow;
    // Bit k of byte r, for each score that is visible by position.
    std::uint32_t visible = 0;
    INFINI_FOR_ROWS(r) {
      const Attention::Query& query = memory.rows[first + r];
      const unsigned begin = CountUpTo(query.first - start, kKeys);
      const unsigned end = CountUpTo(query.end - start, kKeys);
      INFINI_FOR_PACK(k) {
        if (exists[k] && OwnKey(k) >= begin && OwnKey(k) < end)
          visible |= 1U << (r * kPackSize + k);
      }
    }
    const auto sees = [&](unsigned i) { return (visible >> i & 1) != 0; };
    if (!attention.modifies_scores()) {
      INFINI_FOR_ROWS(r) INFINI_FOR_PACK(k) {
        dots[r][k] =
            sees(r * kPackSize + k) ? dots[r][k] * attention.scale : kMasked;
      }
      return;
    }
    // Through memory, so that the long code of ScoreOf is in a loop.
    INFINI_FOR_ROWS(r) INFINI_FOR_PACK(k) {
      memory.left[first + r].ForKey(OwnKey(k)) = dots[r][k];
    }
    for (unsigned i = 0; i < kRows * kPackSize; ++i) {
      const unsigned row = first + i / kPackSize;
      const unsigned key = OwnKey(i % kPackSize);
      float& score = memory.left[row].ForKey(key);
      score = sees(i) ? attention.ScoreOf(frame, memory.rows[row], start + key,
                                          score)
                      : kMasked;
    }
    INFINI_FOR_ROWS(r) INFINI_FOR_PACK(k) {
      dots[r][k] = memory.left[first + r].ForKey(OwnKey(k));
    }
  }

  // Adds the weighted values of a tile's first `keys`.
  static INFINI_DEVICE void Blend(const Memory& memory, unsigned keys,
                                  Pack<float> (&blends)[kRows]) {
    for (unsigned quad = 0; 4 * quad < keys; ++quad) {
      Quad weights[kRows];
      INFINI_FOR_ROWS(r)
      weights[r] = memory.left[Team() * kRows + r].quads[quad];
      INFINI_DEVICE_UNROLL for (unsigned k = 0; k < 4; ++k) {
        const Pack<float> value = memory.right[4 * quad + k].PackAt(Member());
        INFINI_FOR_ROWS(r) AddWeighted(weights[r].values[k], value, blends[r]);
      }
    }
  }

  INFINI_DEVICE void operator()(Frame frame) const {
    const std::size_t channel = BlockIndex() % parts() * kSlices * kSlice;
    const std::size_t key_head = BlockIndex() / parts() % attention.key_heads();
    // Later tiles see more keys under a causal mask, so they start first.
    const Tile tile = TileAt(
        frame, tiles() - 1 - BlockIndex() / parts() / attention.key_heads());
    if (tile.first_row >= tile.rows) return;
    const unsigned rows = CountUpTo(
        static_cast<std::int64_t>(tile.rows - tile.first_row), kTileRows);
    const unsigned thread = ThreadIndex();
    Memory& memory = Shared<Memory>();
    if (thread < kTileRows) {
      const std::size_t row = tile.first_row + thread;
      const auto query =
          attention.QueryAt(frame, tile.sequence,
                            key_head * attention.group + row % attention.group,
                            row / attention.group);
      memory.rows[thread] = query;
      memory.queries[thread] =
          thread < rows ? attention.OffsetOf(frame, query) : kNoRow;
    }
    Barrier();
    if (follows_library &&
        (!library_lengths ||
         library_lengths.IndexAt(frame, tile.sequence) > 0) &&
        !LibraryMayBeWrong(frame, rows, channel, memory))
      return;

    const bool has_rows = Team() * kRows < rows;
    RunningMax running[kRows];
    float totals[kRows] = {};
    Pack<float> blends[kSlices][kRows] = {};
    // Later queries' ranges neither begin nor end earlier.
    const std::int64_t end = memory.rows[rows - 1].end;
    for (std::int64_t start = memory.rows[0].first; start < end;
         start += kKeys) {
      const unsigned keys = CountUpTo(end - start, kKeys);
      if (thread < kKeys) {
        Attention::KeyAndValue found;
        if (thread < keys)
          found =
              attention.Locate(frame, tile.sequence, key_head, start + thread);
        memory.keys[thread] = found.key;
        memory.values[thread] = found.value;
      }
      Barrier();

      Pack<float> scores[kRows] = {};
      for (std::size_t begin = 0; begin < attention.key_width;
           begin += kSlice) {
        LoadSlice(Rows(frame, attention.query_accessor, attention.key_width),
                  begin, memory.queries, memory.left);
        LoadSlice(Rows(frame, attention.keys, attention.key_width), begin,
                  memory.keys, memory.right);
        Barrier();
        const auto packs =
            static_cast<std::int64_t>(PacksIn(attention.key_width - begin));
        if (has_rows) AddDots(memory, CountUpTo(packs, kTeam), scores);
        Barrier();
      }

      Score(frame, start, memory, scores);
      INFINI_FOR_ROWS(r) {
        float max = kMasked;
        INFINI_FOR_PACK(k) max = std::fmax(max, scores[r][k]);
        const float keep = running[r].Raise(ReduceLanes(max, Larger(), kTeam));
        totals[r] *= keep;
        INFINI_FOR_SLICES(s) INFINI_FOR_PACK(i) blends[s][r][i] *= keep;
        INFINI_FOR_PACK(k) {
          totals[r] += memory.left[Team() * kRows + r].ForKey(OwnKey(k)) =
              running[r].WeightOf(scores[r][k]);
        }
      }

      INFINI_FOR_SLICES(s) {
        LoadSlice(Rows(frame, attention.values, attention.value_width),
                  channel + s * kSlice, memory.values, memory.right);
        Barrier();
        if (has_rows) Blend(memory, keys, blends[s]);
        Barrier();
      }
    }

    INFINI_FOR_ROWS(r) {
      const unsigned row = Team() * kRows + r;
      const float total = ReduceLanes(totals[r], Plus(), kTeam);
      INFINI_FOR_SLICES(s) {
        const std::size_t begin = channel + s * kSlice + Member() * kPackSize;
        if (row < rows && begin / kPackSize < attention.value_packs())
          attention.Finish(frame, memory.rows[row], begin, blends[s][r],
                           running[r].max, total);
      }
    }
  }

  Attention attention;
  Accessor library_lengths;
  bool follows_library = false;
};

#undef INFINI_FOR_SLICES
#undef INFINI_FOR_ROWS

template <unsigned kRows, unsigned kSlices>
void AddTiles(const Attention& attention,
              const std::optional<LibraryAttention>& library, Kernel& kernel) {
  using Body = TiledKernel<kRows, kSlices>;
  const Body body{attention, library ? library->query_lengths : Accessor()};
  const Geometry geometry(body.tiles() * attention.key_heads() * body.parts(),
                          Body::kThreads);
  if (!library) return AddLaunch(kernel, geometry, body);
  kernel.Add([body, geometry, call = library->call,
              slots = kernel.slot_count()](Frame frame) {
    Body own = body;
    own.follows_library = call.TryEnqueue(frame);
    Enqueue(own, geometry, frame, slots);
  });
}

}  // namespace

void PrepareTiledAttention(const Attention& attention, Device device,
                           Kernel& kernel) {
  const auto library = PrepareLibraryAttention(attention, device, kernel);
  const bool is_wide = attention.value_width > kSlice;
  // Smaller tiles load more for each FMA, but make more blocks.
  const bool is_small =
      Tuned("attention.tile_rows",
            {attention.queries * attention.heads, attention.value_width},
            {4 * kTeams, 2 * kTeams}) == 2 * kTeams;
  const auto add = is_small ? (is_wide ? AddTiles<2, 2> : AddTiles<2, 1>)
                            : (is_wide ? AddTiles<4, 2> : AddTiles<4, 1>);
  add(attention, library, kernel);
}

}  // namespace infini::ops::gpu
