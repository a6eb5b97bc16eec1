#include "graph/generation/logits.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <vector>

namespace infini::ops::generation {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// NaN if any is. Independent lanes let the compiler use vectors.
float MaxOf(std::span<const float> logits) {
  constexpr std::size_t kLanes = 16;
  if (std::ranges::count_if(logits, [](float x) { return std::isnan(x); }) > 0)
    return std::numeric_limits<float>::quiet_NaN();
  float lanes[kLanes];
  std::ranges::fill(lanes, -kInfinity);
  for (; logits.size() >= kLanes; logits = logits.subspan(kLanes)) {
    for (std::size_t i = 0; i < kLanes; ++i)
      lanes[i] = std::max(lanes[i], logits[i]);
  }
  for (const float logit : logits) lanes[0] = std::max(lanes[0], logit);
  return std::ranges::max(lanes);
}

}  // namespace

void ApplyPenalties(const Sequence& sequence, std::span<float> logits) {
  const Sampling& sampling = sequence.options.sampling;
  for (const auto& [token, times] : sequence.times_generated) {
    float& logit = logits[token];
    logit = logit < 0 ? logit * sampling.repetition_penalty
                      : logit / sampling.repetition_penalty;
    if (times > 0)
      logit -= sampling.presence_penalty +
               sampling.frequency_penalty * static_cast<float>(times);
  }
}

void ApplyMask(std::span<const std::uint32_t> mask, std::span<float> logits) {
  for (std::size_t word = 0; word < mask.size(); ++word) {
    if (mask[word] == UINT32_MAX) continue;
    const std::size_t first = word * kMaskWordBits;
    const std::size_t count = std::min(kMaskWordBits, logits.size() - first);
    for (std::size_t bit = 0; bit < count; ++bit) {
      float& logit = logits[first + bit];
      const bool stays = ((mask[word] >> bit) & 1) != 0 || std::isnan(logit);
      logit = stays ? logit : -kInfinity;
    }
  }
}

Cut FoldMinP(const Sampling& sampling, std::span<const float> logits) {
  const Cut given{sampling.top_k, sampling.top_p};
  const float max = MaxOf(logits);
  if (!std::isfinite(max)) return given;
  const float floor = max + sampling.temperature * std::log(sampling.min_p);
  const std::size_t count =
      std::ranges::count_if(logits, [=](float x) { return x >= floor; });
  if (given.top_k > 0 && given.top_k <= count) return given;
  if (given.top_p >= 1) return {count, 1};

  // `top_p` is a share of what the given `top_k` keeps.
  std::vector<float> best;
  if (given.top_k > 0 && given.top_k < logits.size()) {
    best.resize(given.top_k);
    std::ranges::partial_sort_copy(logits, best, std::greater());
    logits = best;
  }
  double total = 0;
  double above_floor = 0;
  for (const float logit : logits) {
    const double weight = std::exp((logit - max) / sampling.temperature);
    total += weight;
    above_floor += logit >= floor ? weight : 0;
  }
  return {count, static_cast<float>(given.top_p * total / above_floor)};
}

}  // namespace infini::ops::generation
