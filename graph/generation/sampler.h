// From a step's logits to its tokens.
#ifndef GRAPH_GENERATION_SAMPLER_H_
#define GRAPH_GENERATION_SAMPLER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "graph/generation/contract.h"
#include "graph/generation/logits.h"
#include "graph/generation/sequence.h"
#include "infini/runner.h"

namespace infini::ops::generation {

// A small graph draws all tokens on the device. Only a row whose request has
// penalties, a mask, min-p or log-probabilities passes through the host first.
class Sampler {
 public:
  explicit Sampler(const Contract& contract);

  // `logits` has a row for each entry that chooses, in order, and is changed.
  // Gives each of those its token, or an error.
  void Choose(const Handle& handle, const Tensor& logits,
              std::span<StepEntry> entries);

 private:
  Cut Process(const Handle& handle, const Tensor& logits, std::size_t row,
              StepEntry& entry);
  void FindLogprobs(const Tensor& logits, std::size_t row, StepEntry& entry);
  void Draw(const Handle& handle, const Tensor& logits);

  Runner draw_;
  // By row.
  std::vector<float> temperatures_;
  std::vector<std::int64_t> top_ks_;
  std::vector<float> top_ps_;
  std::vector<std::uint64_t> states_;  // All seeds, and then all counters.
  std::vector<std::int64_t> tokens_;
  OwnedTensor logprobs_;
  OwnedTensor host_row_;  // For a GPU's logits.
};

}  // namespace infini::ops::generation

#endif  // GRAPH_GENERATION_SAMPLER_H_
