// FlashAttention-style prefill. A block runs a tile of one head's queries
// against tiles of its keys, which it loads once into shared memory. Only one
// tile of scores is ever materialised.
#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "eager/gpu/attention/attention.h"
#include "eager/gpu/reduce.h"

namespace infini::ops::gpu {
namespace {

// These fill 44 of the 48 KiB that every vendor's block has.
constexpr unsigned kQueries = 16;
constexpr unsigned kKeys = 32;
constexpr unsigned kMaxTiledHeadSize = 128;
// Neighbouring lanes that work on one query.
constexpr unsigned kTeam = 8;
constexpr unsigned kPacks = kMaxTiledHeadSize / kPackSize;

struct TiledKernel {
  static constexpr unsigned kThreads = kQueries * kTeam;

  // The extra elements avoid shared-memory bank conflicts.
  struct Memory {
    float queries[kQueries][kMaxTiledHeadSize + 1];
    float keys[kKeys][kMaxTiledHeadSize + 1];
    Pack<float> values[kKeys][kPacks];
    float weights[kQueries][kKeys + 1];
    bool exists[kKeys];
  };

  struct Tile {
    std::size_t sequence;
    std::size_t first_query;
    std::size_t queries;  // Of the whole sequence.
  };

  static INFINI_DEVICE void Spread(const Run& run, std::size_t begin,
                                   float* row) {
    const Pack<float> pack = run.Load(begin);
    INFINI_FOR_PACK(i) row[begin + i] = pack[i];
  }

  INFINI_DEVICE void LoadKeys(Frame frame, const Attention::Query& query,
                              std::int64_t start, std::int64_t end,
                              Memory& memory) const {
    for (unsigned key = ThreadIndex() / kTeam; key < kKeys && start + key < end;
         key += kQueries) {
      const auto found = attention.Locate(frame, query, start + key);
      if (ThreadIndex() % kTeam == 0) memory.exists[key] = found.exists;
      for (unsigned pack = ThreadIndex() % kTeam; found.exists && pack < kPacks;
           pack += kTeam) {
        if (pack * kPackSize < found.key.length)
          Spread(found.key, pack * kPackSize, memory.keys[key]);
        if (pack < attention.value_packs())
          memory.values[key][pack] = found.value.Load(pack * kPackSize);
      }
    }
  }

  // Of each head. A packed sequence s that starts at row r has its tiles from
  // number r / kQueries + s on, which leaves room for any lengths.
  INFINI_HOST_DEVICE std::size_t tiles() const {
    if (attention.query_starts)
      return attention.queries / kQueries + attention.sequences;
    return attention.sequences * DivideUp(attention.queries, kQueries);
  }

  INFINI_DEVICE Tile TileAt(Frame frame, std::size_t index) const {
    if (!attention.query_starts) {
      const std::size_t each = DivideUp(attention.queries, kQueries);
      return {index / each, index % each * kQueries, attention.queries};
    }
    const std::size_t sequence = attention.LastSequence(
        frame, [&](std::size_t number, std::size_t start) {
          return start / kQueries + number <= index;
        });
    if (sequence == attention.sequences) return {};
    const QuerySpan span = attention.QueriesOf(frame, sequence);
    return {sequence, (index - span.place / kQueries - sequence) * kQueries,
            span.count > kFewQueries ? span.count : 0};
  }

  INFINI_DEVICE void operator()(Frame frame) const {
    const std::size_t head = BlockIndex() / tiles();
    const auto [sequence, first_query, queries] =
        TileAt(frame, BlockIndex() % tiles());
    if (first_query >= queries) return;
    const std::size_t last_query =
        std::min(queries, first_query + kQueries) - 1;
    const unsigned row = ThreadIndex() / kTeam;
    const unsigned member = ThreadIndex() % kTeam;
    const auto query =
        attention.QueryAt(frame, sequence, head, first_query + row);
    const bool exists = query.index <= last_query;

    Memory& memory = Shared<Memory>();
    for (std::size_t begin = member * kPackSize;
         exists && begin < attention.key_width; begin += kTeam * kPackSize) {
      Spread(attention.ChannelsOf(frame, query), begin, memory.queries[row]);
    }

    RunningMax running;
    float total = 0;
    Pack<float> blends[kPacks / kTeam] = {};
    // Later queries' ranges neither begin nor end earlier.
    const std::int64_t end =
        attention.QueryAt(frame, sequence, head, last_query).end;
    for (std::int64_t start =
             attention.QueryAt(frame, sequence, head, first_query).first;
         start < end; start += kKeys) {
      LoadKeys(frame, query, start, end, memory);
      Barrier();
      float scores[kKeys / kTeam];
      float max = kMasked;
      INFINI_DEVICE_UNROLL for (unsigned i = 0; i < kKeys / kTeam; ++i) {
        const unsigned key = i * kTeam + member;
        scores[i] = kMasked;
        if (start + key < query.first || start + key >= query.end ||
            !memory.exists[key])
          continue;
        float dot = 0;
        for (unsigned c = 0; c < attention.key_width; ++c)
          dot += memory.queries[row][c] * memory.keys[key][c];
        scores[i] = attention.ScoreOf(frame, query, start + key, dot);
        max = std::fmax(max, scores[i]);
      }
      const float keep = running.Raise(ReduceLanes(max, Larger(), kTeam));
      total *= keep;
      INFINI_DEVICE_UNROLL for (unsigned i = 0; i < kKeys / kTeam; ++i) {
        total += memory.weights[row][i * kTeam + member] =
            running.WeightOf(scores[i]);
      }
      Barrier();
      INFINI_DEVICE_UNROLL for (unsigned p = 0; p < kPacks / kTeam; ++p) {
        if (p * kTeam + member >= attention.value_packs()) break;
        INFINI_FOR_PACK(i) blends[p][i] *= keep;
        for (unsigned key = 0; key < kKeys; ++key) {
          const float weight = memory.weights[row][key];
          if (weight == 0) continue;  // A masked value may hold anything.
          INFINI_FOR_PACK(i)
          blends[p][i] += weight * memory.values[key][p * kTeam + member][i];
        }
      }
      Barrier();
    }

    total = ReduceLanes(total, Plus(), kTeam);
    INFINI_DEVICE_UNROLL for (unsigned p = 0; p < kPacks / kTeam; ++p) {
      const unsigned pack = p * kTeam + member;
      if (exists && pack < attention.value_packs())
        attention.Finish(frame, query, pack * kPackSize, blends[p], running.max,
                         total);
    }
  }

  Attention attention;
};

}  // namespace

bool TryPrepareTiledAttention(const Attention& attention, Kernel& kernel) {
  if (std::max(attention.key_width, attention.value_width) > kMaxTiledHeadSize)
    return false;
  const TiledKernel body{attention};
  AddLaunch(kernel, {attention.heads * body.tiles(), TiledKernel::kThreads},
            body);
  return true;
}

}  // namespace infini::ops::gpu
