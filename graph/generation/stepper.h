// Runs the steps that the scheduler plans, and owns the KV cache.
#ifndef GRAPH_GENERATION_STEPPER_H_
#define GRAPH_GENERATION_STEPPER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "graph/batching/streams.h"
#include "graph/exec/runner_impl.h"
#include "graph/generation/contract.h"
#include "graph/generation/sampler.h"
#include "graph/generation/scheduler.h"

namespace infini::ops::generation {

// One thread at a time uses it. Its buffers have their full size from the
// start, so a step that a fork cuts short leaves none half changed.
class Stepper {
 public:
  Stepper(const Graph& step, const EngineOptions& options);

  const Contract& contract() const { return contract_; }
  const Scheduler::Options& limits() const { return limits_; }
  // Of a sequence: it must fit both the context and the cache.
  std::size_t max_length() const;

  // A PagePool::Grow.
  std::size_t Grow(std::size_t pages);

  // Gives each entry its result. One that fails the step fails alone.
  void Run(std::span<StepEntry> entries) noexcept;

 private:
  struct Sizes {
    std::size_t tokens = 0;
    std::size_t choices = 0;
    std::size_t width = 0;
  };

  void Reallocate(std::size_t pages);
  Sizes FillInputs(std::span<const StepEntry> entries);
  void RunOnce(std::span<StepEntry> entries);

  graph::RunnerImpl runner_;
  const Contract contract_;
  const Scheduler::Options limits_;
  const batching::PrivateStream stream_;
  Sampler sampler_;
  std::size_t capacity_ = 0;  // In pages.

  std::size_t max_width_;
  std::vector<std::int64_t> tokens_;
  std::vector<std::int64_t> positions_;
  std::vector<std::int64_t> slots_;
  std::vector<Page> block_table_;
  std::vector<std::int32_t> query_starts_;
  std::vector<std::int32_t> key_starts_;
  std::vector<std::int64_t> last_rows_;
  OwnedTensor logits_;
};

}  // namespace infini::ops::generation

#endif  // GRAPH_GENERATION_STEPPER_H_
