// Helpers for tests that use several threads.
#ifndef TESTS_CPP_THREAD_SUPPORT_H_
#define TESTS_CPP_THREAD_SUPPORT_H_

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <thread>
#include <vector>

#include "infini/rt/threads.h"

namespace infini::test {

class ScopedThreadCount {
 public:
  explicit ScopedThreadCount(int count) { rt::set_num_threads(count); }
  ScopedThreadCount(const ScopedThreadCount&) = delete;
  ScopedThreadCount& operator=(const ScopedThreadCount&) = delete;
  ~ScopedThreadCount() { rt::set_num_threads(before_); }

 private:
  int before_ = rt::num_threads();
};

inline void OnThreads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.emplace_back(work, index);
}

// Has the whole thread pool meet at a barrier, and returns how many workers
// came. A worker that is just leaving misses a job, so the chunks wait only a
// while, and it retries.
inline int GatherWorkers() {
  const int wanted = rt::num_threads() - 1;
  const auto caller = std::this_thread::get_id();
  int most = 0;
  for (int attempt = 0; attempt < 100 && most < wanted; ++attempt) {
    std::atomic<int> present = 0;
    std::atomic<bool> over = false;
    rt::ForEachChunk(wanted + 1, [&](std::size_t /*chunk*/) {
      if (over) return;
      if (std::this_thread::get_id() != caller) ++present;
      for (int wait = 0; wait < 200 && present < wanted; ++wait) usleep(1000);
      if (present < wanted) over = true;
    });
    most = present;
  }
  return most;
}

// False also if the child hangs.
inline bool HoldsInAForkedChild(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace infini::test

#endif  // TESTS_CPP_THREAD_SUPPORT_H_
