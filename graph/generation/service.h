// The scheduler with a real clock and a lock, and the threads that act on it.
#ifndef GRAPH_GENERATION_SERVICE_H_
#define GRAPH_GENERATION_SERVICE_H_

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <thread>

#include "graph/generation/scheduler.h"
#include "graph/generation/stepper.h"
#include "infini/rt/fork.h"

namespace infini::ops::generation {

// Of the threads that wait, one at a time runs the steps for all (flat
// combining). So a lone caller hands nothing over, and the ranks of a parallel
// model take the same steps. While there are background requests, the engine's
// own thread is one more that waits, for their end.
//
// Its thread and its requests share it, so a callback may destroy the Engine.
class Service : public std::enable_shared_from_this<Service> {
 public:
  using Lock = std::unique_lock<rt::ForkSafeMutex>;

  Service(const Graph& step, const EngineOptions& options);
  ~Service();

  const Stepper& stepper() const { return stepper_; }
  EngineStatistics statistics();

  void Submit(const std::shared_ptr<Sequence>& sequence);
  // For reading a sequence. In a forked child, it also resumes it.
  Lock LockFor(const std::shared_ptr<Sequence>& sequence);
  bool Wait(const std::shared_ptr<Sequence>& sequence, std::size_t tokens,
            Duration limit);
  void Allow(const std::shared_ptr<Sequence>& sequence,
             Span<std::uint32_t> mask);
  bool Cancel(Sequence& sequence);
  void Close();

 private:
  // A thread that waits for a sequence's tokens, or without a sequence for the
  // end of all background requests.
  struct Waiter {
    const Sequence* sequence = nullptr;
    std::size_t tokens = 0;
    std::condition_variable_any wake;
    Waiter* next = nullptr;
  };

  Lock Enter();
  void Add(const std::shared_ptr<Sequence>& sequence);
  void StartThread();
  bool IsStepping() const { return stepping_ != std::thread::id(); }
  bool IsDone(const Waiter& waiter) const;
  bool RunUntil(Lock& lock, Waiter& waiter, Time limit) noexcept;
  void Step(Lock& lock, Time now) noexcept;
  void Report(Lock& lock, std::span<const StepEntry> entries) noexcept;
  void Call(const std::shared_ptr<Sequence>& sequence,
            FinishReason reason) noexcept;
  void WakeWaiters() noexcept;
  void NoteChange() noexcept;

  Stepper stepper_;  // The stepping thread's.

  rt::ForkSafeMutex mutex_;
  unsigned fork_count_ = rt::ForkCount();
  Scheduler scheduler_;
  std::size_t submitted_ = 0;
  std::size_t refused_ = 0;
  bool closed_ = false;

  Waiter* waiters_ = nullptr;
  std::thread::id stepping_;
  Time next_plan_ = kNever;
  // The requests that have not had their last callback.
  std::size_t in_background_ = 0;
  std::thread thread_;
  bool thread_waits_ = false;
};

}  // namespace infini::ops::generation

#endif  // GRAPH_GENERATION_SERVICE_H_
