// What some requests do to a row of logits before a token is drawn from it.
#ifndef GRAPH_GENERATION_LOGITS_H_
#define GRAPH_GENERATION_LOGITS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "graph/generation/sequence.h"

namespace infini::ops::generation {

inline constexpr std::size_t kMaskWordBits = 32;

void ApplyPenalties(const Sequence& sequence, std::span<float> logits);

// A logit that the mask leaves out becomes -inf, unless it is NaN.
void ApplyMask(std::span<const std::uint32_t> mask, std::span<float> logits);

// The filters that `sample` has.
struct Cut {
  std::size_t top_k;
  float top_p;
};

// Each filter keeps some number of the best tokens, so `top_k` and `top_p` can
// be set to keep just those that they and then `min_p` would.
Cut FoldMinP(const Sampling& sampling, std::span<const float> logits);

}  // namespace infini::ops::generation

#endif  // GRAPH_GENERATION_LOGITS_H_
