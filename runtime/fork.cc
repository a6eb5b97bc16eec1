#include "infini/rt/fork.h"

#include <pthread.h>

#include <memory>

namespace infini::rt {
namespace {

std::atomic<unsigned> fork_count = 0;
std::mutex list_mutex;
ForkSafeMutex* first = nullptr;

}  // namespace

class ForkHandlers {
 public:
  // Holding none while it waits, it need not know in which order they nest.
  static void Before() {
    while (!TryToLockAll()) std::this_thread::yield();
  }

  static void InParent() { UnlockUpTo(nullptr); }

  static void InChild() {
    ++fork_count;
    for (ForkSafeMutex* each = first; each != nullptr; each = each->next_) {
      if (IsWaitedFor(*each) || each->IsHeldByThisThread()) continue;
      each->interrupted_ |= !each->mutex_.try_lock();
      each->holder_ = std::thread::id();
      std::construct_at(&each->mutex_);
    }
    UnlockUpTo(nullptr);
  }

 private:
  static bool IsWaitedFor(const ForkSafeMutex& mutex) {
    return mutex.on_fork_ == ForkSafeMutex::OnFork::kWait;
  }

  static bool TryToLockAll() {
    list_mutex.lock();
    for (ForkSafeMutex* each = first; each != nullptr; each = each->next_) {
      if (IsWaitedFor(*each) && !each->mutex_.try_lock()) {
        UnlockUpTo(each);
        return false;
      }
    }
    return true;
  }

  static void UnlockUpTo(const ForkSafeMutex* end) {
    for (ForkSafeMutex* each = first; each != end; each = each->next_) {
      if (IsWaitedFor(*each)) each->mutex_.unlock();
    }
    list_mutex.unlock();
  }
};

namespace {

[[maybe_unused]] const int kRegistered = pthread_atfork(
    ForkHandlers::Before, ForkHandlers::InParent, ForkHandlers::InChild);

}  // namespace

unsigned ForkCount() { return fork_count; }

ForkSafeMutex::ForkSafeMutex(OnFork on_fork) : on_fork_(on_fork) {
  const std::lock_guard lock(list_mutex);
  next_ = first;
  if (next_ != nullptr) next_->previous_ = this;
  first = this;
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::lock_guard lock(list_mutex);
  (previous_ != nullptr ? previous_->next_ : first) = next_;
  if (next_ != nullptr) next_->previous_ = previous_;
}

}  // namespace infini::rt
