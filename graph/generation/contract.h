// What a step graph must take and give. See docs/generation.md.
#ifndef GRAPH_GENERATION_CONTRACT_H_
#define GRAPH_GENERATION_CONTRACT_H_

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "graph/exec/runner_impl.h"
#include "infini/engine.h"

namespace infini::ops::generation {

enum StepInput {
  kTokens,
  kPositions,
  kSlots,
  kBlockTable,
  kQueryStarts,
  kKeyStarts,
  kLastRows,
  kStepInputCount
};

struct Contract {
  // Throws unless the runner's graph meets it.
  explicit Contract(const graph::RunnerImpl& runner);

  DecoderInfo decoder;
  // For each StepInput, its place among the graph's inputs.
  std::array<std::size_t, kStepInputCount> places{};
  std::vector<const Port*> caches;
  Device device;
  bool has_collectives = false;
  // Whether the graph reads memory that its owner can write, as a weight that
  // is no constant. What the prefix cache kept could then be stale.
  bool reads_variables = false;
};

}  // namespace infini::ops::generation

#endif  // GRAPH_GENERATION_CONTRACT_H_
