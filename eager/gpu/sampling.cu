// Sampling: a block for each row, without sorting or workspace. Each cut, and
// the draw, is a radix select on a key. Weights are integers, so that their
// sums are exact in any order.
#include "eager/ops/sampling.h"

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "eager/gpu/packs.h"
#include "eager/gpu/reduce.h"

namespace infini::ops::gpu {
namespace {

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

// One row, of which the tokens stay whose ranks reach `cut`.
struct Sampler {
  template <typename Visitor>
  INFINI_DEVICE void ForEachToken(const Visitor& visit) const {
    ForEachPack(logits.length, [&](std::size_t begin) {
      const Pack<float> pack = logits.Load(begin);
      INFINI_FOR_PACK(i) {
        const auto token = static_cast<std::uint32_t>(begin + i);
        const std::uint64_t rank = RankOf(pack[i], token, token_bits);
        if (token < logits.length && rank >= cut) visit(pack[i], rank);
      }
    });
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

  INFINI_DEVICE std::size_t Argmax() const {
    std::uint64_t best = 0;
    ForEachToken([&](float logit, std::uint64_t rank) {
      best = Greatest()(best, std::isnan(logit) ? rank | ~token_mask() : rank);
    });
    return TokenOf(ReduceBlock(best, Greatest()));
  }

  INFINI_DEVICE std::uint64_t TotalWeight() const {
    std::uint64_t total = 0;
    ForEachToken([&](float logit, std::uint64_t) { total += WeightOf(logit); });
    return ReduceBlock(total, Plus());
  }

  // A token's key is the low `key_bits` of its rank. Returns the key at which
  // tokens, from the largest key down, reach `goal` in weight or else in
  // number.
  INFINI_DEVICE_OUTLINED std::uint64_t Search(unsigned key_bits,
                                              std::uint64_t goal,
                                              bool by_weight) const {
    const std::uint64_t key_mask = (std::uint64_t{1} << key_bits) - 1;
    std::uint64_t prefix = 0;
    for (unsigned shift = key_bits; shift > 0;) {
      shift -= kDigitBits;
      Histogram sums = {};
      ForEachToken([&](float logit, std::uint64_t rank) {
        const std::uint64_t digits = (rank & key_mask) >> shift;
        if (digits >> kDigitBits != prefix) return;
        const std::uint64_t measure = by_weight ? WeightOf(logit) : 1;
        // Unrolled, so that the bins stay in registers.
        INFINI_DEVICE_UNROLL for (unsigned i = 0; i < kDigits; ++i)
            sums.bins[i] += digits % kDigits == i ? measure : 0;
      });
      sums = ReduceBlock(sums, Plus());
      unsigned digit = kDigits - 1;
      INFINI_DEVICE_UNROLL for (unsigned i = kDigits - 1; i > 0; --i) {
        if (digit != i || sums.bins[i] >= goal) continue;
        goal -= sums.bins[i];
        --digit;
      }
      prefix = prefix << kDigitBits | digit;
    }
    return prefix;
  }

  INFINI_DEVICE std::size_t Draw(const SampleRequest& request) {
    const std::size_t best = Argmax();
    max = LoadElement(
        logits.data + static_cast<std::ptrdiff_t>(best) * logits.stride,
        logits.dtype);
    if (request.is_greedy || !std::isfinite(max)) return best;
    scale = request.scale;
    const unsigned rank_bits = 32 + token_bits;
    const std::uint64_t top_k_cut =
        request.top_k > 0 ? Search(rank_bits, request.top_k, false) : 0;
    if (!request.is_joint) cut = top_k_cut;
    if (request.top_p > 0) {
      const double goal =
          std::ceil(request.top_p * static_cast<double>(TotalWeight()));
      cut = Search(rank_bits, static_cast<std::uint64_t>(goal), true);
    }
    cut = Greatest()(cut, top_k_cut);
    const std::uint64_t total = TotalWeight();
    const auto passed =
        static_cast<std::uint64_t>(request.chance * static_cast<double>(total));
    return TokenOf(
        Search(token_bits, passed < total ? passed + 1 : total, true));
  }

  Run logits;
  unsigned token_bits;  // Whole digits.
  std::uint64_t cut = 0;
  float max = 0;
  float scale = 0;
};

struct SampleKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const std::int64_t source = rows.SourceOf(frame, BlockIndex());
    if (!sources.Admits(frame, source)) return;
    const SampleRequest request = rows.RequestOf(
        frame, BlockIndex(), [](auto half) { return Widen(half); });
    Barrier();  // Every thread has read the state.
    Sampler sampler{{logits.At(frame, source), logits.stride(1), rows.tokens(),
                     logits.dtype()},
                    token_bits};
    const std::size_t token = sampler.Draw(request);
    if (ThreadIndex() != 0) return;
    if (rows.refuses_nan() && std::isnan(sampler.max))
      return Report(frame,
                    "top_k_top_p_sampling_from_logits: logits holds NaN");
    rows.Finish(frame, BlockIndex(), token);
  }

  Accessor logits;
  SampleRows rows;
  IndexLimit sources;
  unsigned token_bits;
};

void PrepareDraws(const Operand& logits, const SampleRows& rows,
                  Kernel& kernel) {
  const auto token_bits = static_cast<unsigned>(
      AlignUp(std::bit_width(rows.tokens() - 1), kDigitBits));
  const IndexLimit sources("top_k_top_p_sampling_from_logits: indices",
                           logits->size(0));
  AddLaunch(kernel, RowGeometry(rows.count(), rows.tokens()),
            SampleKernel{Accessor(logits), rows, sources, token_bits});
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
