// What the sampling operators mean, for kernels of every back end.
#ifndef EAGER_OPS_SAMPLING_H_
#define EAGER_OPS_SAMPLING_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "eager/core/accessor.h"
#include "eager/ops/operators.h"

namespace infini::ops {

// Kernels count on a token's number fitting this many bits.
inline constexpr unsigned kMaxTokenBits = 24;

// The first word of the counter-based generator Philox4x64-10.
INFINI_HOST_DEVICE inline std::uint64_t Philox(std::uint64_t seed,
                                               std::uint64_t counter,
                                               std::uint64_t stream) {
  std::uint64_t words[4] = {counter, stream, 0, 0};
  std::uint64_t keys[2] = {seed, 0};
  for (int round = 0; round < 10; ++round) {
    const __uint128_t first = __uint128_t{0xD2E7470EE14C6C93} * words[0];
    const __uint128_t second = __uint128_t{0xCA5A826395121157} * words[2];
    words[0] = static_cast<std::uint64_t>(second >> 64) ^ words[1] ^ keys[0];
    words[1] = static_cast<std::uint64_t>(second);
    words[2] = static_cast<std::uint64_t>(first >> 64) ^ words[3] ^ keys[1];
    words[3] = static_cast<std::uint64_t>(first);
    keys[0] += 0x9E3779B97F4A7C15;
    keys[1] += 0xBB67AE8584CAA73B;
  }
  return words[0];
}

// From the system's entropy.
std::int64_t PickSeed();

// A number of its own for each token, which is larger for a better one. The
// logit is not NaN, and the token is below 2^`token_bits`.
INFINI_HOST_DEVICE inline std::uint64_t RankOf(float logit, std::uint32_t token,
                                               unsigned token_bits) {
  const auto bits = std::bit_cast<std::uint32_t>(logit + 0.0F);  // No -0.0.
  const std::uint32_t flip = -(bits >> 31) | 0x80000000U;
  return (std::uint64_t{bits ^ flip} << token_bits) |
         (~token & ((1U << token_bits) - 1));
}

// What one row asks for. A token weighs exp((logit - max) * scale). The draw is
// the first token that stays, in order of index, at which the running sum of
// weights passes `chance` of their total.
struct SampleRequest {
  bool is_greedy;
  bool is_joint;  // Whether top_p counts the tokens that top_k drops.
  float scale;
  std::size_t top_k;  // 0 to keep all.
  double top_p;       // The same.
  double chance;      // In [0, 1).
};

// All of a call but its logits. A row is one draw.
class SampleRows {
 public:
  explicit SampleRows(const SampleArgs& args)
      : temperature_(args.temperature),
        top_k_(args.top_k),
        top_p_(args.top_p),
        state_(args.state),
        out_(args.out),
        count_(args.out->size(0)),
        tokens_(args.logits->size(1)) {}

  explicit SampleRows(const TopKTopPSamplingFromLogitsArgs& args)
      : top_k_(args.top_k),
        top_p_(args.top_p),
        indices_(args.indices),
        out_(args.out),
        count_(args.out->size(0)),
        tokens_(args.logits->size(1)),
        seed_(args.seed ? *args.seed : PickSeed()),
        offset_(args.offset.value_or(0)),
        is_joint_(args.filter_apply_order == "joint"),
        refuses_nan_(args.check_nan) {}

  std::size_t count() const { return count_; }
  INFINI_HOST_DEVICE std::size_t tokens() const { return tokens_; }
  INFINI_HOST_DEVICE bool refuses_nan() const { return refuses_nan_; }

  // Which row of the logits it draws from. Not checked.
  INFINI_HOST_DEVICE std::int64_t SourceOf(Frame frame, std::size_t row) const {
    return indices_ ? indices_.IndexAt(frame, row)
                    : static_cast<std::int64_t>(row);
  }

  // `widen` makes a float of a 16-bit one, which each back end does its own
  // way.
  template <typename Widener>
  INFINI_HOST_DEVICE SampleRequest RequestOf(Frame frame, std::size_t row,
                                             const Widener& widen) const {
    using Limits = std::numeric_limits<float>;
    const float temperature =
        temperature_ ? Entry<float>(temperature_, frame, row) : 1;
    const auto top_k = static_cast<std::size_t>(top_k_.IndexAt(frame, row));
    const double top_p = TopP(frame, row, widen);
    const std::uint64_t word =
        state_ ? Philox(State(frame, row, 0), State(frame, row, 1) + 1, 0)
               : Philox(seed_, offset_ + 1, row);
    // A scale of 0 or infinity would make NaN of some logits.
    const float scale =
        std::min(std::max(1 / temperature, Limits::min()), Limits::max());
    return {.is_greedy = !(temperature > 0) || top_k == 1,
            .is_joint = is_joint_,
            .scale = scale,
            .top_k = top_k < tokens_ ? top_k : 0,
            .top_p = top_p > 0 && top_p < 1 ? top_p : 0,
            .chance = static_cast<double>(word >> 11) * 0x1p-53};
  }

  INFINI_HOST_DEVICE void Finish(Frame frame, std::size_t row,
                                 std::size_t token) const {
    if (out_.dtype() == DataType::kInt32) {
      Entry<std::int32_t>(out_, frame, row) = static_cast<std::int32_t>(token);
    } else {
      Entry<std::int64_t>(out_, frame, row) = static_cast<std::int64_t>(token);
    }
    if (state_) ++State(frame, row, 1);
  }

 private:
  template <typename T>
  INFINI_HOST_DEVICE static T& Entry(const Accessor& vector, Frame frame,
                                     std::size_t row) {
    return *reinterpret_cast<T*>(vector.At(frame, row));
  }

  template <typename Widener>
  INFINI_HOST_DEVICE double TopP(Frame frame, std::size_t row,
                                 const Widener& widen) const {
    switch (top_p_.dtype()) {
      case DataType::kFloat16:
        return widen(Entry<Float16>(top_p_, frame, row));
      case DataType::kBFloat16:
        return widen(Entry<BFloat16>(top_p_, frame, row));
      case DataType::kFloat32:
        return Entry<float>(top_p_, frame, row);
      default:
        return Entry<double>(top_p_, frame, row);
    }
  }

  INFINI_HOST_DEVICE std::uint64_t& State(Frame frame, std::size_t row,
                                          std::size_t word) const {
    return *reinterpret_cast<std::uint64_t*>(state_.At(frame, row, word));
  }

  Accessor temperature_;
  Accessor top_k_;
  Accessor top_p_;
  Accessor indices_;
  Accessor state_;
  Accessor out_;
  std::size_t count_;
  std::size_t tokens_;
  // These two replace an absent state.
  std::uint64_t seed_ = 0;
  std::uint64_t offset_ = 0;
  bool is_joint_ = false;
  bool refuses_nan_ = false;
};

}  // namespace infini::ops

#endif  // EAGER_OPS_SAMPLING_H_
