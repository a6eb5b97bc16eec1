#ifndef GRAPH_TURN_MUTEX_H_
#define GRAPH_TURN_MUTEX_H_

#include <atomic>
#include <mutex>
#include <thread>

#include "eager/refuse.h"

namespace infini::ops::graph {

// The lock by which a graph's launches take turns. A custom operator runs under
// it, and would wait for ever if it came back to that graph: so that is
// refused.
class TurnMutex {
 public:
  void lock() {
    const std::thread::id self = std::this_thread::get_id();
    if (holder_.load(std::memory_order_relaxed) == self)
      Refuse("a custom operator cannot use the graph that is calling it");
    mutex_.lock();
    holder_.store(self, std::memory_order_relaxed);
  }

  void unlock() {
    holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }

  // Waits for the launch in progress, if there is one.
  void Wait() { const std::lock_guard lock(mutex_); }

 private:
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_TURN_MUTEX_H_
