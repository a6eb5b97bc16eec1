// Split-KV attention for decoding (flash-decoding). A block reads each key and
// value once, for all the query heads that share it. A long context is split
// over several blocks, whose partial sums a second kernel merges. The number of
// blocks follows the cache's capacity; their shares follow the length, which is
// read on the device.
#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "eager/gpu/attention/attention.h"
#include "eager/gpu/reduce.h"
#include "eager/gpu/tuning.h"
#include "eager/ops/checks/common.h"

namespace infini::ops::gpu {
namespace {

// A block's threads, and the keys that it takes at a time.
constexpr unsigned kKeys = 128;
// Neighbouring lanes that read a key together.
constexpr unsigned kTeam = 8;
// The rows that a thread loads at once.
constexpr unsigned kBatch = kTeam / 2;
// A larger group would spill, so it takes several blocks.
constexpr unsigned kMaxHeads = 8;
constexpr std::size_t kMaxSplits = 64;

// One pack of a result, summed over some of the keys.
struct Partial {
  INFINI_DEVICE void Merge(const Partial& other) {
    const float keep = running.Raise(other.running.max);
    const float weight = running.WeightOf(other.running.max);
    total = total * keep + other.total * weight;
    INFINI_FOR_PACK(i) blend[i] = blend[i] * keep + other.blend[i] * weight;
  }

  Pack<float> blend;
  RunningMax running;
  float total;
};

struct Splits {
  INFINI_DEVICE Attention::Query QueryOf(Frame frame, std::size_t token,
                                         std::size_t head) const {
    if (!attention.query_starts) {
      return attention.QueryAt(frame, token / attention.queries, head,
                               token % attention.queries);
    }
    const std::size_t sequence = attention.LastSequence(
        frame, [&](std::size_t, std::size_t start) { return start <= token; });
    if (sequence == attention.sequences)
      return {sequence, token, head, 0, 0, 0, 0};
    return attention.QueryAt(
        frame, sequence, head,
        token - attention.QueriesOf(frame, sequence).place);
  }

  INFINI_DEVICE bool LeavesOut(Frame frame,
                               const Attention::Query& query) const {
    return query.sequence < attention.sequences &&
           attention.QueriesOf(frame, query.sequence).count > kFewQueries;
  }

  // The keys of each split. Those that are left with none write nothing.
  INFINI_DEVICE std::int64_t ShareOf(const Attention::Query& query) const {
    const std::int64_t length = query.end - query.first;
    return static_cast<std::int64_t>(
        AlignUp(DivideUp(length > 0 ? length : 1, count), kKeys));
  }

  INFINI_DEVICE Partial& PartialOf(Frame frame, std::size_t token,
                                   std::size_t head, unsigned split,
                                   std::size_t pack) const {
    const std::size_t row = token * attention.heads + head;
    return reinterpret_cast<Partial*>(
        frame[partials])[(row * count + split) * attention.value_packs() +
                         pack];
  }

  Attention attention;
  unsigned count;
  Address partials;
};

// To sum weighted values, a block's threads form teams, each with one thread
// for each pack. Any threads that are left over belong to team number `teams`.
struct ValueTeams {
  explicit INFINI_DEVICE ValueTeams(const Attention& attention)
      : packs(static_cast<unsigned>(attention.value_packs())),
        teams(kKeys / packs),
        team(ThreadIndex() / packs),
        pack(ThreadIndex() % packs) {}

  unsigned packs;
  unsigned teams;
  unsigned team;
  unsigned pack;
};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares `h`.
#define INFINI_FOR_HEADS(h) \
  INFINI_DEVICE_UNROLL for (unsigned h = 0; h < kHeads; ++h)
// NOLINTEND(bugprone-macro-parentheses)

template <unsigned kHeads>
struct SplitKernel {
  static constexpr unsigned kThreads = kKeys;
  static constexpr unsigned kMinBlocks = kHeads == 1 ? 4 : kHeads == 4 ? 3 : 2;
  static_assert(PacksIn(kMaxHeadSize) <= kThreads);

  struct alignas(kHeads > 1 ? 16 : 4) ByHead {
    float of[kHeads];
  };

  struct Memory {
    // The queries, and at the end each thread's sums.
    Pack<float> packs[kHeads][kThreads];
    ByHead weights[kKeys];
    std::ptrdiff_t keys[kKeys];
    std::ptrdiff_t values[kKeys];
    ByHead max;
    ByHead total;
  };

  template <typename Combine>
  static INFINI_DEVICE ByHead ReduceEach(ByHead own, const Combine& combine) {
    return ReduceBlock(own, [&](ByHead a, const ByHead& b) {
      INFINI_FOR_HEADS(h) a.of[h] = combine(a.of[h], b.of[h]);
      return a;
    });
  }

  INFINI_DEVICE void LoadQueries(Frame frame, Attention::Query query,
                                 unsigned heads, Memory& memory) const {
    const Attention& attention = splits.attention;
    const auto packs = static_cast<unsigned>(PacksIn(attention.key_width));
    const std::size_t first_head = query.head;
    for (unsigned i = ThreadIndex(); i < kHeads * packs; i += kThreads) {
      query.head = first_head + i / packs;
      const std::ptrdiff_t offset =
          i / packs < heads ? attention.OffsetOf(frame, query) : kNoRow;
      Pack<float> loaded[1];
      Rows(frame, attention.query_accessor, attention.key_width)
          .Load(
              i % packs * kPackSize, [&](unsigned) { return offset; }, loaded);
      memory.packs[i / packs][i % packs] = loaded[0];
    }
  }

  // Each head's dot product with this thread's key. A team reads its members'
  // keys together, so that the loads are coalesced.
  INFINI_DEVICE ByHead Dots(Frame frame, const Memory& memory) const {
    const Attention& attention = splits.attention;
    const unsigned member = ThreadIndex() % kTeam;
    ByHead own = {};
    for (unsigned first = 0; first < kTeam; first += kBatch) {
      const std::ptrdiff_t* const offsets =
          &memory.keys[ThreadIndex() - member + first];
      ByHead dots[kBatch] = {};
      for (unsigned pack = member; pack * kPackSize < attention.key_width;
           pack += kTeam) {
        Pack<float> keys[kBatch];
        Rows(frame, attention.keys, attention.key_width)
            .Load(
                pack * kPackSize, [&](unsigned k) { return offsets[k]; }, keys);
        INFINI_FOR_HEADS(h) {
          const Pack<float> query = memory.packs[h][pack];
          INFINI_DEVICE_UNROLL for (unsigned k = 0; k < kBatch; ++k) {
            INFINI_FOR_PACK(i) dots[k].of[h] += query[i] * keys[k][i];
          }
        }
      }
      Halve<2>(dots);
      Halve<1>(dots);
      INFINI_FOR_HEADS(h) {
        const float dot = dots[0].of[h] + ExchangeLanes(dots[0].of[h], kBatch);
        if ((member & kBatch) == first) own.of[h] = dot;
      }
    }
    return own;
  }

  // A step of a reduce-scatter: each lane keeps half of its sums, and adds its
  // partner's share of those.
  template <unsigned kHalf>
  static INFINI_DEVICE void Halve(ByHead (&dots)[kBatch]) {
    const bool keeps_upper = (ThreadIndex() & kHalf) != 0;
    INFINI_DEVICE_UNROLL for (unsigned k = 0; k < kHalf; ++k) {
      INFINI_FOR_HEADS(h) {
        const float lower = dots[k].of[h];
        const float upper = dots[k + kHalf].of[h];
        dots[k].of[h] = (keeps_upper ? upper : lower) +
                        ExchangeLanes(keeps_upper ? lower : upper, kHalf);
      }
    }
  }

  INFINI_DEVICE void Blend(Frame frame, const Memory& memory, unsigned keys,
                           Pack<float> (&blends)[kHeads]) const {
    const Attention& attention = splits.attention;
    const ValueTeams own(attention);
    if (own.team == own.teams) return;
    for (unsigned first = own.team; first < keys; first += kBatch * own.teams) {
      Pack<float> values[kBatch];
      Rows(frame, attention.values, attention.value_width)
          .Load(
              own.pack * kPackSize,
              [&](unsigned k) {
                const unsigned key = first + k * own.teams;
                return key < keys ? memory.values[key] : kNoRow;
              },
              values);
      INFINI_DEVICE_UNROLL for (unsigned k = 0; k < kBatch; ++k) {
        const unsigned key = first + k * own.teams;
        const ByHead weights = key < keys ? memory.weights[key] : ByHead{};
        INFINI_FOR_HEADS(h) AddWeighted(weights.of[h], values[k], blends[h]);
      }
    }
  }

  // Adds up the teams' sums, with a thread for each head and pack.
  INFINI_DEVICE void Store(Frame frame, Attention::Query query,
                           std::size_t token, unsigned split, unsigned heads,
                           const Memory& memory) const {
    const ValueTeams own(splits.attention);
    const std::size_t first_head = query.head;
    for (unsigned h = own.team; own.team < own.teams && h < heads;
         h += own.teams) {
      Pack<float> blend = {};
      for (unsigned team = 0; team < own.teams; ++team) {
        const Pack<float> share = memory.packs[h][team * own.packs + own.pack];
        INFINI_FOR_PACK(i) blend[i] += share[i];
      }
      query.head = first_head + h;
      if (splits.count == 1) {
        splits.attention.Finish(frame, query, own.pack * kPackSize, blend,
                                memory.max.of[h], memory.total.of[h]);
      } else {
        splits.PartialOf(frame, token, query.head, split, own.pack) = {
            blend, {memory.max.of[h]}, memory.total.of[h]};
      }
    }
  }

  INFINI_DEVICE void operator()(Frame frame) const {
    const Attention& attention = splits.attention;
    const auto group = static_cast<unsigned>(attention.group);
    const auto key_heads = static_cast<unsigned>(attention.key_heads());
    const auto parts = static_cast<unsigned>(DivideUp(group, kHeads));
    // Blocks that are neighbours read neighbouring memory.
    const unsigned skipped = BlockIndex() % parts * kHeads;
    const unsigned key_head = BlockIndex() / parts % key_heads;
    const unsigned split = BlockIndex() / parts / key_heads % splits.count;
    const unsigned token = BlockIndex() / parts / key_heads / splits.count;
    const unsigned heads = group - skipped < kHeads ? group - skipped : kHeads;
    const auto query = splits.QueryOf(frame, token, key_head * group + skipped);
    const std::int64_t share = splits.ShareOf(query);
    const std::int64_t first = query.first + split * share;
    const std::int64_t end = std::min(query.end, first + share);
    if (splits.LeavesOut(frame, query) || (splits.count > 1 && first >= end))
      return;
    Memory& memory = Shared<Memory>();
    LoadQueries(frame, query, heads, memory);

    const unsigned thread = ThreadIndex();
    RunningMax running[kHeads];
    ByHead total = {};
    Pack<float> blends[kHeads] = {};
    for (std::int64_t start = first; start < end; start += kKeys) {
      const std::int64_t position = start + thread;
      Attention::KeyAndValue found;
      if (position < end)
        found = attention.Locate(frame, query.sequence, key_head, position);
      memory.keys[thread] = found.key;
      memory.values[thread] = found.value;
      Barrier();
      ByHead scores = Dots(frame, memory);
      INFINI_FOR_HEADS(h) {
        Attention::Query own = query;
        own.head += h;
        scores.of[h] =
            found.key != kNoRow && h < heads
                ? attention.ScoreOf(frame, own, position, scores.of[h])
                : kMasked;
      }
      const ByHead max = ReduceEach(scores, Larger());
      INFINI_FOR_HEADS(h) {
        const float keep = running[h].Raise(max.of[h]);
        scores.of[h] = running[h].WeightOf(scores.of[h]);
        total.of[h] = total.of[h] * keep + scores.of[h];
        INFINI_FOR_PACK(i) blends[h][i] *= keep;
      }
      memory.weights[thread] = scores;
      Barrier();
      Blend(frame, memory, CountUpTo(end - start, kKeys), blends);
      Barrier();
    }

    total = ReduceEach(total, Plus());
    Barrier();  // Without keys, the queries may still be arriving.
    INFINI_FOR_HEADS(h) memory.packs[h][thread] = blends[h];
    if (thread == 0) {
      INFINI_FOR_HEADS(h) memory.max.of[h] = running[h].max;
      memory.total = total;
    }
    Barrier();
    Store(frame, query, token, split, heads, memory);
  }

  Splits splits;
};

#undef INFINI_FOR_HEADS

// A block for each query and head, whose teams share the splits.
struct MergeKernel {
  static constexpr unsigned kThreads = kKeys;

  // Bytes, since shared memory cannot have a constructor.
  struct Memory {
    alignas(Partial) std::byte bytes[kThreads * sizeof(Partial)];
  };

  INFINI_DEVICE void operator()(Frame frame) const {
    const Attention& attention = splits.attention;
    const std::size_t token = BlockIndex() / attention.heads;
    const auto query =
        splits.QueryOf(frame, token, BlockIndex() % attention.heads);
    if (splits.LeavesOut(frame, query)) return;
    const ValueTeams own(attention);
    const std::int64_t share = splits.ShareOf(query);
    Partial sum{};
    for (unsigned split = own.team;
         own.team < own.teams && query.first + split * share < query.end;
         split += own.teams) {
      sum.Merge(splits.PartialOf(frame, token, query.head, split, own.pack));
    }
    auto* const sums = reinterpret_cast<Partial*>(Shared<Memory>().bytes);
    sums[ThreadIndex()] = sum;
    Barrier();
    if (own.team > 0) return;
    for (unsigned team = 1; team < own.teams && team < splits.count; ++team)
      sum.Merge(sums[team * own.packs + own.pack]);
    attention.Finish(frame, query, own.pack * kPackSize, sum.blend,
                     sum.running.max, sum.total);
  }

  Splits splits;
};

// `blocks` is their number without splits.
unsigned CountSplits(const Attention& attention, std::size_t blocks) {
  const auto capacity =
      static_cast<std::size_t>(attention.cache.map.capacity());
  const std::size_t min_keys = Tuned("attention.split_keys", {blocks, capacity},
                                     {2 * kKeys, kKeys, 4 * kKeys});
  // The first fills a large GPU a few times over.
  const std::size_t enough_blocks = Tuned(
      "attention.split_blocks", {blocks, capacity}, {1024, 256, 512, 2048});
  return static_cast<unsigned>(std::clamp<std::size_t>(
      std::min(DivideUp(capacity, min_keys), enough_blocks / blocks), 1,
      kMaxSplits));
}

}  // namespace

void PrepareSplitAttention(const Attention& attention, Device device,
                           Kernel& kernel) {
  const std::size_t tokens =
      (attention.query_starts ? 1 : attention.sequences) * attention.queries;
  const std::size_t rows = tokens * attention.heads;
  const std::size_t blocks =
      tokens * attention.key_heads() * DivideUp(attention.group, kMaxHeads);
  Splits splits{attention, CountSplits(attention, blocks), {}};
  if (splits.count > 1) {
    splits.partials =
        Operand(kernel.Scratch(Shape{rows, splits.count,
                                     attention.value_packs(), sizeof(Partial)},
                               DataType::kUInt8, device))
            .address();
  }
  const Geometry geometry(blocks * splits.count, kKeys);
  if (attention.group == 1) {
    AddLaunch(kernel, geometry, SplitKernel<1>{splits});
  } else if (attention.group <= 4) {
    AddLaunch(kernel, geometry, SplitKernel<4>{splits});
  } else {
    AddLaunch(kernel, geometry, SplitKernel<kMaxHeads>{splits});
  }
  if (splits.count > 1) AddLaunch(kernel, {rows, kKeys}, MergeKernel{splits});
}

}  // namespace infini::ops::gpu
