// Which sequences take part in each step. It has no clock, thread or lock.
#ifndef GRAPH_GENERATION_SCHEDULER_H_
#define GRAPH_GENERATION_SCHEDULER_H_

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "graph/generation/page_pool.h"
#include "graph/generation/sequence.h"

namespace infini::ops::generation {

// Continuous batching with chunked prefill. Sequences start in order of
// arrival. When the pages run out, the newest is pre-empted: it gives them up,
// and later computes again what the prefix cache has not kept. Each sequence
// fits the cache alone, so the oldest always advances.
class Scheduler {
 public:
  struct Options {
    std::size_t max_batch;
    std::size_t step_tokens;
    PagePool::Options pages;
  };

  // How long a sequence that waits for its mask may keep another from starting.
  static constexpr std::chrono::milliseconds kMaskPatience{250};

  Scheduler(const Options& options, PagePool::Grow grow);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  std::size_t waiting() const { return waiting_.size(); }
  EngineStatistics statistics() const;

  void Add(std::shared_ptr<Sequence> sequence);
  // Says whether it had not ended yet. It keeps its pages for a step under way.
  bool End(Sequence& sequence, FinishReason reason) noexcept;
  void EndAll(FinishReason reason,
              const std::exception_ptr& error = nullptr) noexcept;
  // Those that have ended and left, for the caller to take.
  Sequences& ended() { return ended_; }

  // Unless it is empty, the caller fills in the results and calls Commit.
  std::span<StepEntry> Plan(Time now) noexcept;
  void Commit(Time now) noexcept;
  // After an empty plan: when time alone could change that.
  Time NextPlan() const { return std::min(next_deadline_, patience_ends_); }

  // In a forked child, where a step may have been cut short: lets go of all
  // sequences, which can be added again.
  void ForgetAll() noexcept;

 private:
  void Move(Sequence& sequence, Sequences& to, bool to_front = false) noexcept;
  void Retire(Sequence& sequence) noexcept;
  void Fail(Sequence& sequence, std::exception_ptr error) noexcept;
  void Expire(Time now);
  void GiveRunningTheirPages();
  void Preempt(Sequence& sequence);
  bool PreemptStalled(Time now);
  bool Start(Sequence& sequence);
  void StartWaiting(Time now, std::size_t budget);
  std::size_t Schedule(Sequence& sequence, std::size_t budget);
  void Advance(StepEntry& entry, Time now);

  const Options options_;
  PagePool pool_;
  Sequences waiting_;
  Sequences running_;  // In the order in which they started.
  Sequences ended_;
  std::vector<StepEntry> step_;
  Time next_deadline_ = kNever;  // No sequence's is earlier.
  Time patience_ends_ = kNever;
  EngineStatistics counts_;
};

}  // namespace infini::ops::generation

#endif  // GRAPH_GENERATION_SCHEDULER_H_
