// Sampling, without sorting. Vector code finds the maximum and the weight of
// each block of logits, which rules most blocks out. A search by histograms
// then cuts the remaining tokens down to the best.
#include "eager/ops/sampling.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>

#include "eager/core/order.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/movement.h"
#include "eager/cpu/runs.h"
#include "eager/cpu/simd/sampling.h"
#include "infini/rt/threads.h"

namespace infini::ops::cpu {
namespace {

constexpr std::size_t kBlock = 128;
constexpr unsigned kBinBits = 8;
constexpr std::size_t kChunksPerThread = 2;
constexpr float kNoFloor = -std::numeric_limits<float>::infinity();

using Token = std::uint32_t;
using Tokens = std::span<Token>;

// The first of `count` items at which the running sum of weights passes `goal`,
// which is lowered by the weights before it. Never one without weight, even if
// rounding has put the goal out of reach.
template <typename Weight>
std::size_t FindPassing(std::size_t count, double& goal,
                        const Weight& weight_of) {
  std::size_t last = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const double weight = weight_of(i);
    if (goal < weight) return i;
    goal -= weight;
    last = weight > 0 ? i : last;
  }
  goal = std::numeric_limits<double>::infinity();
  return last;
}

// Draws from one row. Its arrays are in the workspace.
struct Sampler {
  std::size_t blocks() const { return DivideUp(size, kBlock); }
  std::size_t SizeOf(std::size_t block) const {
    return std::min(kBlock, size - block * kBlock);
  }
  std::uint64_t Rank(Token token) const {
    return RankOf(logits[token], token, kMaxTokenBits);
  }

  // Fills `maxima`.
  std::size_t Argmax() const {
    std::size_t best_block = 0;
    for (std::size_t block = 0; block < blocks(); ++block) {
      maxima[block] = max_of(logits + block * kBlock, SizeOf(block));
      if (Beats(maxima[block], maxima[best_block])) best_block = block;
    }
    std::size_t best = best_block * kBlock;
    while (Beats(maxima[best_block], logits[best])) ++best;
    return best;
  }

  // A logit that at least `count` tokens reach; all do, for 0. Overwrites
  // `masses`.
  float FloorFor(std::size_t count) const {
    if (count == 0 || count > blocks()) return kNoFloor;
    std::copy_n(maxima, blocks(), masses);
    std::nth_element(masses, masses + count - 1, masses + blocks(),
                     std::greater());
    return masses[count - 1];
  }

  // Fills `masses` and `weights` for the blocks that reach `floor`, and returns
  // their total.
  double Weigh(float floor, float max, float scale) const {
    double total = 0;
    for (std::size_t block = 0; block < blocks(); ++block) {
      if (maxima[block] < floor) continue;
      const std::size_t first = block * kBlock;
      total += masses[block] =
          weigh(weights + first, logits + first, SizeOf(block), max, scale);
    }
    return total;
  }

  // The tokens whose `values` reach `floor`. `bounds` has one for each block.
  Tokens Reaching(float floor, const float* values, const float* bounds) const {
    std::size_t count = 0;
    for (std::size_t block = 0; block < blocks(); ++block) {
      if (bounds[block] < floor) continue;
      const std::size_t end = block * kBlock + SizeOf(block);
      for (std::size_t token = block * kBlock; token < end; ++token) {
        candidates[count] = static_cast<Token>(token);
        count += values[token] >= floor;
      }
    }
    return {candidates, count};
  }

  // Copies the tokens with ranks from `low` to `high`, in order. `to` may be
  // theirs.
  Tokens Between(Tokens tokens, std::uint64_t low, std::uint64_t high,
                 Token* to) const {
    std::size_t count = 0;
    for (const Token token : tokens) {
      to[count] = token;
      count += Rank(token) - low <= high - low;
    }
    return {to, count};
  }

  // Keeps the fewest best tokens whose measures reach `goal`, in order.
  template <typename Measure>
  Tokens KeepBest(Tokens tokens, double goal, const Measure& measure_of) const {
    constexpr std::uint64_t kHighest =
        std::numeric_limits<std::uint64_t>::max();
    Tokens open = tokens;  // The last to stay is one of these.
    while (open.size() > 1) {
      std::uint64_t low = kHighest;
      std::uint64_t high = 0;
      for (const Token token : open) {
        low = std::min(low, Rank(token));
        high = std::max(high, Rank(token));
      }
      const auto shift = std::bit_width((high - low) >> kBinBits);
      double bins[1U << kBinBits] = {};
      for (const Token token : open)
        bins[(Rank(token) - low) >> shift] += measure_of(token);
      std::uint64_t bin = (high - low) >> shift;
      for (; bin > 0 && bins[bin] < goal; --bin) goal -= bins[bin];
      open = Between(open, low + (bin << shift), low + ((bin + 1) << shift) - 1,
                     undecided);
    }
    return Between(tokens, Rank(open[0]), kHighest, tokens.data());
  }

  double MassOf(Tokens tokens) const {
    double mass = 0;
    for (const Token token : tokens) mass += weights[token];
    return mass;
  }

  std::size_t DrawFromAll(double goal) const {
    const std::size_t block =
        FindPassing(blocks(), goal, [&](std::size_t i) { return masses[i]; });
    const std::size_t first = block * kBlock;
    return first + FindPassing(SizeOf(block), goal, [&](std::size_t i) {
             return weights[first + i];
           });
  }

  std::size_t Draw(const SampleRequest& request) const {
    const std::size_t best = Argmax();
    if (request.is_greedy || !std::isfinite(logits[best])) return best;
    const float floor = FloorFor(request.top_k);
    const bool weighs_all = request.is_joint && request.top_p > 0;
    double total =
        Weigh(weighs_all ? FloorFor(0) : floor, logits[best], request.scale);
    Tokens tokens;
    if (request.top_k > 0) {
      tokens =
          KeepBest(Reaching(floor, logits, maxima),
                   static_cast<double>(request.top_k), [](Token) { return 1; });
      if (!weighs_all) total = MassOf(tokens);
    } else if (request.top_p > 0) {
      // All tokens lighter than this together weigh less than what is cut off.
      const double lightest =
          (1.0 - request.top_p) * total / static_cast<double>(size);
      tokens = Reaching(static_cast<float>(lightest), weights, masses);
    } else {
      return DrawFromAll(request.chance * total);
    }
    if (request.top_p > 0) {
      tokens = KeepBest(tokens, request.top_p * total,
                        [&](Token token) { return weights[token]; });
      total = MassOf(tokens);
    }
    double goal = request.chance * total;
    return tokens[FindPassing(tokens.size(), goal, [&](std::size_t i) {
      return weights[tokens[i]];
    })];
  }

  decltype(RowRoutines::max) max_of;
  WeighRoutine weigh;
  std::size_t size;
  // For each token.
  const float* logits;
  float* weights;
  Token* candidates;
  Token* undecided;
  // For each block.
  float* maxima;
  float* masses;
};

void PrepareNanCheck(const Operand& source, const SampleRows& rows,
                     Kernel& kernel) {
  kernel.Add([rows, logits = Accessor(source), reader = RunReader(source),
              max_of = FindRowRoutines().max](Frame frame) {
    float buffer[kRunLength];
    for (std::size_t row = 0; row < rows.count(); ++row) {
      const std::int64_t from = rows.SourceOf(frame, row);
      ForEachPiece(rows.tokens(), [&](std::size_t begin, std::size_t count) {
        const float* values =
            reader.Read(logits.At(frame, from), begin, count, buffer);
        if (std::isnan(max_of(values, count)))
          ThrowInvalid("logits holds NaN in row ", from);
      });
    }
  });
}

void PrepareDraws(const Operand& source, const SampleRows& rows,
                  Kernel& kernel) {
  const std::size_t count = rows.count();
  if (count == 0) return;
  if (rows.refuses_nan()) PrepareNanCheck(source, rows, kernel);
  const RunReader reader(source);
  // The rows of a chunk reuse its part of the workspace.
  const std::size_t chunks =
      std::min<std::size_t>(count, kChunksPerThread * rt::num_threads());
  const auto reserve = [&](std::size_t length, DataType dtype) {
    return Accessor(
        Operand(kernel.Scratch(Shape{chunks, 2, length}, dtype, Device())));
  };
  kernel.AddChunks(
      chunks,
      [=, logits = Accessor(source), max_of = FindRowRoutines().max,
       weigh = FindWeighRoutine(),
       numbers = reserve(rows.tokens(), DataType::kFloat32),
       lists = reserve(rows.tokens(), DataType::kUInt32),
       blocks = reserve(DivideUp(rows.tokens(), kBlock), DataType::kFloat32)](
          Frame frame, std::size_t chunk) {
        const auto floats = [&](const Accessor& pair, int which) {
          return reinterpret_cast<float*>(pair.At(frame, chunk, which));
        };
        for (std::size_t row = chunk; row < count; row += chunks) {
          const Sampler sampler{
              .max_of = max_of,
              .weigh = weigh,
              .size = rows.tokens(),
              .logits = reader.Read(logits.At(frame, rows.SourceOf(frame, row)),
                                    0, rows.tokens(), floats(numbers, 0)),
              .weights = floats(numbers, 1),
              .candidates = reinterpret_cast<Token*>(lists.At(frame, chunk, 0)),
              .undecided = reinterpret_cast<Token*>(lists.At(frame, chunk, 1)),
              .maxima = floats(blocks, 0),
              .masses = floats(blocks, 1)};
          const SampleRequest request = rows.RequestOf(
              frame, row, [](auto half) { return half.ToFloat(); });
          rows.Finish(frame, row, sampler.Draw(request));
        }
      },
      DivideUp(count, chunks) * rows.tokens() * 4);
}

}  // namespace

void Prepare(const SampleArgs& args, Kernel& kernel) {
  PrepareDraws(args.logits, SampleRows(args), kernel);
}

void Prepare(const TopKTopPSamplingFromLogitsArgs& args, Kernel& kernel) {
  if (args.indices)
    PrepareIndexCheck(args.indices, args.logits->size(0), kernel);
  PrepareDraws(args.logits, SampleRows(args), kernel);
}

}  // namespace infini::ops::cpu
