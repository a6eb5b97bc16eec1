// A forked child has only the thread that forked, so a lock that another thread
// held would stay locked in it for ever.
#ifndef INFINI_RT_FORK_H_
#define INFINI_RT_FORK_H_

#include <atomic>
#include <mutex>
#include <thread>

#include "infini/rt/export.h"

namespace infini::rt {

// How many forks lie between the process that loaded the library and this one.
INFINI_RT_API unsigned ForkCount();

class INFINI_RT_API ForkSafeMutex {
 public:
  enum class OnFork {
    // `fork` waits for it, so it must be held briefly, and over no user's code.
    kWait,
    // The child finds it unlocked, and `interrupted` if it was held.
    kTakeOver,
  };

  explicit ForkSafeMutex(OnFork on_fork = OnFork::kWait);
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;
  ~ForkSafeMutex();

  void lock() {
    mutex_.lock();
    holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }
  void unlock() {
    holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }
  bool IsHeldByThisThread() const {
    return holder_.load(std::memory_order_relaxed) ==
           std::this_thread::get_id();
  }

  // Under the lock: whether what it guards may be half changed.
  bool interrupted() const { return interrupted_; }
  void MarkRepaired() { interrupted_ = false; }

 private:
  friend class ForkHandlers;

  const OnFork on_fork_;
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_ = std::thread::id();
  bool interrupted_ = false;
  // All of them form a list.
  ForkSafeMutex* previous_ = nullptr;
  ForkSafeMutex* next_ = nullptr;
};

}  // namespace infini::rt

#endif  // INFINI_RT_FORK_H_
