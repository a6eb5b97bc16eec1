// The policy with a real clock, a lock, and the threads that act on it.
#ifndef GRAPH_BATCHING_SERVICE_H_
#define GRAPH_BATCHING_SERVICE_H_

#include <condition_variable>
#include <memory>
#include <mutex>
#include <span>
#include <thread>

#include "graph/batching/batch.h"
#include "graph/batching/policy.h"
#include "graph/batching/request.h"

namespace infini::ops::batching {

// Its threads and its requests share it, so a callback may destroy the Batcher.
class Service : public std::enable_shared_from_this<Service> {
 public:
  static std::shared_ptr<Service> Start(const BatcherOptions& options);
  explicit Service(const BatcherOptions& options);
  ~Service();

  const BatcherOptions& options() const { return options_; }
  BatcherStatistics statistics() const;

  void Submit(const std::shared_ptr<Request>& request, Duration timeout);
  bool Cancel(Request& request);
  // On the calling thread, unless a batch is running or none is due. The worker
  // takes over from there.
  void RunNextBatch();
  void Stop();
  // Waits for the threads, which end once it is stopped and empty.
  void Join();

  bool IsOwnThread() const;
  // A forked child has none of the threads, and its locks may be held for ever.
  bool IsInherited() const;
  void RequireThisProcess() const;

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Requests = std::span<const std::shared_ptr<Queued>>;

  // A thread that sleeps until a time, or until it is needed sooner.
  struct Sleeper {
    void SleepUntil(Lock& lock, Time time);
    // Under the lock. If true, the caller must notify `wake`.
    bool NeedsWakingFor(Time time);

    std::thread thread;
    std::condition_variable wake;
    Time wakes_at = Time::min();  // The past, while it is awake.
  };

  std::thread Launch(void (Service::*step)(Lock& lock));
  // One iteration of each thread's loop.
  void Work(Lock& lock);
  void WatchDeadlines(Lock& lock);

  // Says whether one was due, in which case the lock was released meanwhile.
  bool RunDueBatch(Lock& lock, Time now);
  // Says whether there were any, in which case the lock was released meanwhile.
  bool EndExpired(Lock& lock, Time now);
  // With no memory even to take requests, fails one with the current exception,
  // so that the queue still drains.
  void ShedOldest(Lock& lock);
  void RunOrHalve(Requests requests, bool is_rerun);
  void Run(const Batch& batch, bool is_rerun);

  const BatcherOptions options_;
  const unsigned fork_count_;

  mutable std::mutex mutex_;
  Policy policy_;
  BatcherStatistics statistics_;
  bool stopped_ = false;
  bool has_batch_running_ = false;
  Time last_start_;  // Of a batch.
  Sleeper worker_;
  // Ends requests on time while a batch runs. Started by the first time-out.
  Sleeper timer_;

  std::mutex join_mutex_;
};

}  // namespace infini::ops::batching

#endif  // GRAPH_BATCHING_SERVICE_H_
