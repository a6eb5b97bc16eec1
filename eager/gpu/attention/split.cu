// Split-K attention for decoding (flash-decoding). A long context is split over
// several blocks, whose partial sums a second kernel merges. The number of
// blocks follows the cache's capacity; their shares follow the length, which is
// read on the device.
#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "eager/gpu/attention/attention.h"
#include "eager/gpu/reduce.h"
#include "eager/ops/checks/common.h"

namespace infini::ops::gpu {
namespace {

// Each scores one key at a time.
constexpr unsigned kThreads = 128;
// Enough to fill a large GPU a few times over.
constexpr std::size_t kEnoughBlocks = 1024;
constexpr std::size_t kMaxSplits = 64;

// One split's partial result for one pack of the output.
struct Partial {
  Pack<float> blend;
  float max;
  float total;
};

struct Splits {
  INFINI_DEVICE Attention::Query QueryOf(Frame frame, std::size_t row) const {
    const std::size_t head = row % attention.heads;
    const std::size_t token = row / attention.heads;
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
           attention.QueriesOf(frame, query.sequence).count > max_queries;
  }

  INFINI_DEVICE Partial& PartialOf(Frame frame, std::size_t row, unsigned split,
                                   std::size_t pack) const {
    return reinterpret_cast<Partial*>(
        frame[partials])[(row * count + split) * attention.value_packs() +
                         pack];
  }

  Attention attention;
  std::size_t max_queries;
  unsigned count;
  Address partials;
};

struct SplitKernel {
  struct Memory {
    Pack<float> query[PacksIn(kMaxHeadSize)];
    Pack<float> blends[kThreads];
    float weights[kThreads];
    Run values[kThreads];
  };

  INFINI_DEVICE float Score(Frame frame, const Attention::Query& query,
                            std::int64_t position, Memory& memory) const {
    const auto found = splits.attention.Locate(frame, query, position);
    if (!found.exists) return kMasked;
    memory.values[ThreadIndex()] = found.value;
    float dot = 0;
    for (std::size_t begin = 0; begin < found.key.length; begin += kPackSize) {
      const Pack<float> key = found.key.Load(begin);
      INFINI_FOR_PACK(i) dot += key[i] * memory.query[begin / kPackSize][i];
    }
    return splits.attention.ScoreOf(frame, query, position, dot);
  }

  INFINI_DEVICE void operator()(Frame frame) const {
    const Attention& attention = splits.attention;
    const unsigned row = BlockIndex() / splits.count;
    const unsigned split = BlockIndex() % splits.count;
    const unsigned thread = ThreadIndex();
    const auto query = splits.QueryOf(frame, row);
    if (splits.LeavesOut(frame, query)) return;
    Memory& memory = Shared<Memory>();
    ForEachPack(attention.key_width, [&](std::size_t begin) {
      memory.query[begin / kPackSize] =
          attention.ChannelsOf(frame, query).Load(begin);
    });
    Barrier();

    const std::size_t length =
        query.end > query.first ? query.end - query.first : 0;
    const auto share = static_cast<std::int64_t>(
        AlignUp(DivideUp(length, splits.count), kThreads));
    const std::int64_t first = query.first + split * share;
    const std::int64_t end = std::min(query.end, first + share);
    // To sum the weighted values, threads form teams, each with one thread for
    // each pack.
    const auto packs = static_cast<unsigned>(attention.value_packs());
    const unsigned teams = kThreads / packs;
    const unsigned team = thread / packs;
    const std::size_t channel = thread % packs * kPackSize;

    RunningMax running;
    float total = 0;
    Pack<float> blend = {};
    for (std::int64_t start = first; start < end; start += kThreads) {
      const float score = start + thread < end
                              ? Score(frame, query, start + thread, memory)
                              : kMasked;
      const float keep = running.Raise(ReduceBlock(score, Larger()));
      memory.weights[thread] = running.WeightOf(score);
      total = total * keep + memory.weights[thread];
      Barrier();
      INFINI_FOR_PACK(i) blend[i] *= keep;
      for (unsigned key = team; team < teams && key < kThreads; key += teams) {
        // A masked value is never read, so it may hold anything.
        if (memory.weights[key] == 0) continue;
        const Pack<float> value = memory.values[key].Load(channel);
        INFINI_FOR_PACK(i) blend[i] += memory.weights[key] * value[i];
      }
      Barrier();
    }

    total = ReduceBlock(total, Plus());
    memory.blends[thread] = blend;
    Barrier();
    if (team > 0) return;
    for (unsigned other = 1; other < teams; ++other) {
      INFINI_FOR_PACK(i) blend[i] += memory.blends[other * packs + thread][i];
    }
    if (splits.count == 1)
      return attention.Finish(frame, query, channel, blend, running.max, total);
    splits.PartialOf(frame, row, split, thread) = {blend, running.max, total};
  }

  Splits splits;
};

// A block for each query, and a thread for each pack.
struct MergeKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const auto query = splits.QueryOf(frame, BlockIndex());
    if (ThreadIndex() >= splits.attention.value_packs() ||
        splits.LeavesOut(frame, query))
      return;
    RunningMax running;
    float total = 0;
    Pack<float> blend = {};
    for (unsigned split = 0; split < splits.count; ++split) {
      const Partial partial =
          splits.PartialOf(frame, BlockIndex(), split, ThreadIndex());
      const float keep = running.Raise(partial.max);
      const float weight = running.WeightOf(partial.max);
      total = total * keep + partial.total * weight;
      INFINI_FOR_PACK(i) blend[i] = blend[i] * keep + partial.blend[i] * weight;
    }
    splits.attention.Finish(frame, query, ThreadIndex() * kPackSize, blend,
                            running.max, total);
  }

  Splits splits;
};

}  // namespace

void PrepareSplitAttention(const Attention& attention, std::size_t max_queries,
                           Device device, Kernel& kernel) {
  const std::size_t rows = (attention.query_starts ? 1 : attention.sequences) *
                           attention.queries * attention.heads;
  const std::size_t useful =
      DivideUp(attention.cache.map.capacity(), std::size_t{2} * kThreads);
  Splits splits{attention,
                max_queries,
                static_cast<unsigned>(std::clamp<std::size_t>(
                    std::min(useful, kEnoughBlocks / rows), 1, kMaxSplits)),
                {}};
  if (splits.count > 1) {
    splits.partials =
        Operand(kernel.Scratch(Shape{rows, splits.count,
                                     attention.value_packs(), sizeof(Partial)},
                               DataType::kUInt8, device))
            .address();
  }
  AddLaunch(kernel, {rows * splits.count, kThreads}, SplitKernel{splits});
  if (splits.count > 1)
    AddLaunch(kernel,
              {rows, Geometry::WholeWarps(attention.value_packs(), kThreads)},
              MergeKernel{splits});
}

}  // namespace infini::ops::gpu
