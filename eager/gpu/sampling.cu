// Sampling without sorting. Two launches of many blocks find the best token and
// the weight of each group of 64. Then a block for each row makes the cuts and
// the draw by radix select, and reads only the groups that can matter. Weights
// are integers, so that their sums are exact in any order.
#include "eager/ops/sampling.h"

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "eager/gpu/packs.h"
#include "eager/gpu/reduce.h"

namespace infini::ops::gpu {
namespace {

constexpr unsigned kGroupPacks = 8;
constexpr std::size_t kGroupTokens = kGroupPacks * kPackSize;
// A block of the first two launches has a thread for each pack of a slice.
constexpr std::size_t kSliceTokens = kBlockSize * kPackSize;
constexpr unsigned kDigitBits = 4;
constexpr unsigned kDigits = 1U << kDigitBits;
// The best token's weight. Those of the largest vocabulary add up to 2^63.
constexpr auto kFullWeight =
    static_cast<float>(std::uint64_t{1} << (63 - kMaxTokenBits));

struct Histogram {
  INFINI_DEVICE Histogram operator+(Histogram other) const {
    INFINI_DEVICE_UNROLL for (unsigned i = 0; i < kDigits; ++i) other.bins[i] +=
        bins[i];
    return other;
  }

  std::uint64_t bins[kDigits];
};

struct Greatest {
  INFINI_DEVICE std::uint64_t operator()(std::uint64_t a,
                                         std::uint64_t b) const {
    return a > b ? a : b;
  }
};

struct alignas(16) Group {
  std::uint64_t best;  // A rank.
  std::uint64_t weight;
};

// The bits of the numbers below `count`, in whole digits.
unsigned KeyBitsFor(std::size_t count) {
  return static_cast<unsigned>(AlignUp(std::bit_width(count - 1), kDigitBits));
}

// Finds the key at which items, from the largest key down, reach `goal` in
// measure, and leaves in `goal` what that item adds. `for_each(visit)` calls
// `visit(key, measure)` on this thread's items. Unless `kExact`, it may return
// less, but more than the next item's key.
template <bool kExact, typename ForEach>
INFINI_DEVICE std::uint64_t Search(unsigned key_bits, std::uint64_t& goal,
                                   const ForEach& for_each) {
  std::uint64_t prefix = 0;
  for (unsigned shift = key_bits; shift > 0;) {
    shift -= kDigitBits;
    Histogram sums = {};
    for_each([&](std::uint64_t key, std::uint64_t measure) {
      const std::uint64_t digits = key >> shift;
      if (digits >> kDigitBits != prefix) return;
      // Unrolled, so that the bins stay in registers.
      INFINI_DEVICE_UNROLL for (unsigned i = 0; i < kDigits; ++i)
          sums.bins[i] += digits % kDigits == i ? measure : 0;
    });
    sums = ReduceBlock(sums, Plus());
    unsigned digit = kDigits - 1;
    bool needs_whole_bin = false;
    INFINI_DEVICE_UNROLL for (unsigned i = kDigits - 1; i > 0; --i) {
      if (digit != i) continue;
      needs_whole_bin = sums.bins[i] == goal;
      if (sums.bins[i] >= goal) continue;
      goal -= sums.bins[i];
      --digit;
    }
    prefix = prefix << kDigitBits | digit;
    if (!kExact && needs_whole_bin) return prefix << shift;
  }
  return prefix;
}

// One draw's logits, and what the launches pass on about them.
struct Row {
  // Calls `visit(logit, rank)` on each token of a pack.
  template <typename Visitor>
  INFINI_DEVICE void VisitPack(std::size_t begin, const Visitor& visit) const {
    if (begin >= logits.length) return;
    const Pack<float> pack = logits.Load(begin);
    INFINI_FOR_PACK(i) {
      const auto token = static_cast<std::uint32_t>(begin + i);
      if (token < logits.length)
        visit(pack[i], RankOf(pack[i], token, token_bits));
    }
  }

  template <typename Visitor>
  INFINI_DEVICE void VisitGroup(std::size_t group, const Visitor& visit) const {
    for (std::size_t pack = 0; pack < kGroupPacks; ++pack)
      VisitPack(group * kGroupTokens + pack * kPackSize, visit);
  }

  // A thread has the same groups each time, so it may rewrite them.
  template <typename Visitor>
  INFINI_DEVICE void ForEachGroup(const Visitor& visit) const {
    for (std::size_t i = ThreadIndex(); i < group_count(); i += BlockSize())
      visit(i, groups[i]);
  }

  INFINI_DEVICE std::size_t group_count() const {
    return DivideUp(logits.length, kGroupTokens);
  }
  // A rank's low bits, which fall as the token's number rises.
  INFINI_DEVICE std::uint64_t token_mask() const {
    return (1U << token_bits) - 1;
  }
  INFINI_DEVICE std::size_t TokenOf(std::uint64_t rank) const {
    return ~rank & token_mask();
  }

  INFINI_DEVICE std::uint64_t WeightOf(float logit) const {
    return static_cast<std::uint64_t>(std::exp((logit - max) * scale) *
                                      kFullWeight);
  }

  // After the first launch. Returns whether the best token is the draw.
  INFINI_DEVICE bool FindBest(const SampleRequest& request) {
    std::uint64_t rank = 0;
    for (std::size_t i = ThreadIndex(); i * kSliceTokens < logits.length;
         i += BlockSize())
      rank = Greatest()(rank, best_of_slice[i]);
    best = TokenOf(ReduceBlock(rank, Greatest()));
    max = LoadElement(
        logits.data + static_cast<std::ptrdiff_t>(best) * logits.stride,
        logits.dtype);
    scale = request.scale;
    return request.is_greedy || !std::isfinite(max);
  }

  INFINI_DEVICE std::uint64_t TotalWeight() const {
    std::uint64_t total = 0;
    ForEachGroup(
        [&](std::size_t, const Group& group) { total += group.weight; });
    return ReduceBlock(total, Plus());
  }

  INFINI_DEVICE void DropBelow(std::uint64_t rank) {
    if (rank <= cut) return;
    cut = rank;
    ForEachGroup([&](std::size_t i, Group& group) {
      std::uint64_t weight = 0;
      if (group.best >= cut) {
        VisitGroup(i, [&](float logit, std::uint64_t own) {
          weight += own >= cut ? WeightOf(logit) : 0;
        });
      }
      group.weight = weight;
    });
  }

  // The best k tokens are all in the k groups with the best tokens.
  INFINI_DEVICE std::uint64_t FindTopKCut(std::uint64_t k) const {
    std::uint64_t goal = k;
    const std::uint64_t floor =
        k >= group_count()
            ? 0
            : Search<false>(32 + token_bits, goal, [&](const auto& visit) {
                ForEachGroup([&](std::size_t, const Group& group) {
                  visit(group.best, 1);
                });
              });
    return Greatest()(
        floor, Search<false>(32 + token_bits, k, [&](const auto& visit) {
          ForEachGroup([&](std::size_t i, const Group& group) {
            if (group.best >= floor)
              VisitGroup(i, [&](float, std::uint64_t rank) { visit(rank, 1); });
          });
        }));
  }

  INFINI_DEVICE std::uint64_t FindTopPCut(double share) const {
    const std::uint64_t total = TotalWeight();
    const auto wanted = static_cast<std::uint64_t>(
        std::ceil(share * static_cast<double>(total)));
    std::uint64_t goal = wanted < total ? wanted : total;
    // The goal is reached before any token as light as this.
    const std::uint64_t light = (total - goal) / logits.length / 2;
    return Search<true>(32 + token_bits, goal, [&](const auto& visit) {
      ForEachGroup([&](std::size_t i, const Group& group) {
        if (group.weight <= light) return;
        VisitGroup(i, [&](float logit, std::uint64_t rank) {
          visit(rank, rank >= cut ? WeightOf(logit) : 0);
        });
      });
    });
  }

  INFINI_DEVICE std::size_t Draw(const SampleRequest& request) {
    if (FindBest(request)) return best;
    const std::uint64_t top_k_cut =
        request.top_k > 0 ? FindTopKCut(request.top_k) : 0;
    if (!request.is_joint) DropBelow(top_k_cut);
    DropBelow(Greatest()(top_k_cut,
                         request.top_p > 0 ? FindTopPCut(request.top_p) : 0));

    const std::uint64_t total = TotalWeight();
    const auto passed =
        static_cast<std::uint64_t>(request.chance * static_cast<double>(total));
    std::uint64_t goal = passed < total ? passed + 1 : total;
    const std::size_t last = group_count() - 1;
    const std::size_t drawn =
        last - Search<true>(group_bits, goal, [&](const auto& visit) {
          ForEachGroup([&](std::size_t i, const Group& group) {
            visit(last - i, group.weight);
          });
        });
    std::size_t token = best;
    VisitGroup(drawn, [&](float logit, std::uint64_t rank) {
      const std::uint64_t weight = rank >= cut ? WeightOf(logit) : 0;
      if (goal > 0 && weight > 0) token = TokenOf(rank);
      goal -= weight < goal ? weight : goal;
    });
    return token;
  }

  Run logits;
  Group* groups;
  std::uint64_t* best_of_slice;
  unsigned token_bits;
  unsigned group_bits;
  std::uint64_t cut = 0;  // Tokens of a lower rank are dropped.
  std::size_t best = 0;
  float max = 0;
  float scale = 0;
};

// What the three launches share.
struct Draws {
  Draws(const Operand& given, const SampleRows& rows, Kernel& kernel)
      : logits(given),
        rows(rows),
        sources("top_k_top_p_sampling_from_logits: indices", given->size(0)),
        group_count(DivideUp(rows.tokens(), kGroupTokens)),
        slice_count(
            static_cast<unsigned>(DivideUp(rows.tokens(), kSliceTokens))),
        token_bits(KeyBitsFor(rows.tokens())),
        group_bits(KeyBitsFor(group_count)) {
    const auto reserve = [&](std::size_t words) {
      const Tensor scratch = kernel.Scratch(Tensor::Shape{rows.count(), words},
                                            DataType::kUInt64, given->device());
      return Operand(scratch).address();
    };
    groups = reserve(2 * group_count);
    best_of_slice = reserve(slice_count);
  }

  INFINI_DEVICE bool Exists(Frame frame, std::size_t row) const {
    return sources.Admits(frame, rows.SourceOf(frame, row));
  }

  INFINI_DEVICE Row RowAt(Frame frame, std::size_t row) const {
    return {{logits.At(frame, rows.SourceOf(frame, row)), logits.stride(1),
             rows.tokens(), logits.dtype()},
            reinterpret_cast<Group*>(frame[groups]) + row * group_count,
            reinterpret_cast<std::uint64_t*>(frame[best_of_slice]) +
                row * slice_count,
            token_bits,
            group_bits};
  }

  INFINI_DEVICE SampleRequest RequestOf(Frame frame, std::size_t row) const {
    return rows.RequestOf(frame, row, [](auto half) { return Widen(half); });
  }

  // In the first two launches: the first token of this thread's pack.
  INFINI_DEVICE std::size_t PackBegin() const {
    return BlockIndex() % slice_count * kSliceTokens +
           ThreadIndex() * kPackSize;
  }
  INFINI_DEVICE bool BeginsGroup() const {
    return ThreadIndex() % kGroupPacks == 0 && PackBegin() < rows.tokens();
  }

  Accessor logits;
  SampleRows rows;
  IndexLimit sources;
  std::size_t group_count;
  unsigned slice_count;
  unsigned token_bits;
  unsigned group_bits;
  Address groups;
  Address best_of_slice;
};

struct FindBestKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    if (!draws.Exists(frame, BlockIndex() / draws.slice_count)) return;
    const Row row = draws.RowAt(frame, BlockIndex() / draws.slice_count);
    std::uint64_t best = 0;
    row.VisitPack(draws.PackBegin(), [&](float logit, std::uint64_t rank) {
      best =
          Greatest()(best, std::isnan(logit) ? rank | ~row.token_mask() : rank);
    });
    best = ReduceLanes(best, Greatest(), kGroupPacks);
    if (draws.BeginsGroup())
      row.groups[draws.PackBegin() / kGroupTokens].best = best;
    best = ReduceBlock(best, Greatest());
    if (ThreadIndex() == 0)
      row.best_of_slice[BlockIndex() % draws.slice_count] = best;
  }

  Draws draws;
};

struct WeighKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const std::size_t index = BlockIndex() / draws.slice_count;
    if (!draws.Exists(frame, index)) return;
    Row row = draws.RowAt(frame, index);
    if (row.FindBest(draws.RequestOf(frame, index))) return;
    std::uint64_t weight = 0;
    row.VisitPack(draws.PackBegin(), [&](float logit, std::uint64_t) {
      weight += row.WeightOf(logit);
    });
    weight = ReduceLanes(weight, Plus(), kGroupPacks);
    if (draws.BeginsGroup())
      row.groups[draws.PackBegin() / kGroupTokens].weight = weight;
  }

  Draws draws;
};

struct DrawKernel {
  static constexpr unsigned kThreads = kBlockSize;

  INFINI_DEVICE void operator()(Frame frame) const {
    if (!draws.Exists(frame, BlockIndex())) return;
    const SampleRequest request = draws.RequestOf(frame, BlockIndex());
    Barrier();  // Every thread has read the state.
    Row row = draws.RowAt(frame, BlockIndex());
    const std::size_t token = row.Draw(request);
    if (ThreadIndex() != 0) return;
    if (draws.rows.refuses_nan() && std::isnan(row.max))
      return Report(frame,
                    "top_k_top_p_sampling_from_logits: logits holds NaN");
    draws.rows.Finish(frame, BlockIndex(), token);
  }

  Draws draws;
};

void PrepareDraws(const Operand& logits, const SampleRows& rows,
                  Kernel& kernel) {
  const Draws draws(logits, rows, kernel);
  const Geometry slices(
      rows.count() * draws.slice_count,
      Geometry::WholeWarps(PacksIn(rows.tokens()), kBlockSize));
  AddLaunch(kernel, slices, FindBestKernel{draws});
  AddLaunch(kernel, slices, WeighKernel{draws});
  AddLaunch(kernel,
            {rows.count(), Geometry::WholeWarps(draws.group_count, kBlockSize)},
            DrawKernel{draws});
}

// Someone else's graph would keep the seed that one call picked.
void PrepareCaptureCheck(Kernel& kernel) {
  kernel.Add([](Frame frame) {
    if (rt::Gpu::Find()->NoteUse({}, frame.queue->stream))
      ThrowInvalid(
          "seed must be given in a capture, or every replay draws the same");
  });
}

}  // namespace

void Prepare(const SampleArgs& args, Kernel& kernel) {
  PrepareDraws(args.logits, SampleRows(args), kernel);
}

void Prepare(const TopKTopPSamplingFromLogitsArgs& args, Kernel& kernel) {
  if (!args.seed) PrepareCaptureCheck(kernel);
  PrepareDraws(args.logits, SampleRows(args), kernel);
}

}  // namespace infini::ops::gpu
