// The thread pool. oneTBB supplies the threads, but its scheduler costs
// microseconds a task and a decode step has hundreds of short steps. So workers
// are woken once, poll the jobs that callers post, and return to oneTBB when
// those stay empty.
#include "infini/rt/threads.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

#include "infini/rt/fork.h"
#include "runtime/cpu/job.h"
#include "runtime/cpu/quota.h"

namespace infini::rt {
namespace {

// How long an idle worker polls. Bridges the serial steps of a graph, and
// Python between two replays.
constexpr auto kWorkerIdleTime = std::chrono::microseconds(200);
constexpr int kSpinsBeforeYield = 256;

// Callers past this many at once work alone.
std::array<Job, 8> jobs;
std::atomic<int> awake_workers = 0;
std::atomic<int> chosen_threads = 0;

// oneTBB can hang in a forked child, so a child never enters it.
bool IsForked() { return ForkCount() > 0; }

int DefaultThreads() {
  const double cores = std::min(tbb::info::default_concurrency(), kMaxThreads);
  return static_cast<int>(std::min(cores, std::ceil(CpuQuota())));
}

void RunWorker() {
  using Clock = std::chrono::steady_clock;
  const int thread = tbb::this_task_arena::current_thread_index();
  auto deadline = Clock::now() + kWorkerIdleTime;
  while (awake_workers < chosen_threads) {
    bool worked = false;
    for (int spin = 0; spin < kSpinsBeforeYield; ++spin) {
      for (Job& job : jobs) worked |= job.Work(thread);
      Pause();
    }
    if (worked) {
      deadline = Clock::now() + kWorkerIdleTime;
    } else if (Clock::now() > deadline) {
      break;
    } else {
      // With more threads than cores, ours may be in a worker's way.
      std::this_thread::yield();
    }
  }
  --awake_workers;
}

class ThreadPool {
 public:
  // Never destroyed: workers may outlive main.
  static ThreadPool& Instance() {
    static auto* const pool = new ThreadPool;
    return *pool;
  }

  void Wake(int wanted) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return;
    if (wanted >= capacity_) Enlarge(num_threads());
    while (awake_workers < wanted) {
      ++awake_workers;
      try {
        arena_->enqueue([] { RunWorker(); });
      } catch (...) {
        --awake_workers;
        throw;
      }
    }
  }

 private:
  void Enlarge(int threads) {
    if (threads > tbb::info::default_concurrency()) {
      limit_.emplace(tbb::global_control::max_allowed_parallelism, threads);
    }
    arena_ = std::make_unique<tbb::task_arena>(threads);
    capacity_ = threads;
  }

  std::mutex mutex_;
  int capacity_ = 0;
  std::optional<tbb::global_control> limit_;
  std::unique_ptr<tbb::task_arena> arena_;
};

// Returns how many threads may share the chunks. A replay must not stop halfway
// for want of workers, since the caller can finish alone.
std::size_t WakeWorkersFor(std::size_t chunks) {
  if (chunks > std::numeric_limits<std::uint32_t>::max()) return 1;
  try {
    const auto threads = std::min<std::size_t>(chunks, num_threads());
    const int workers = static_cast<int>(threads) - 1;
    if (awake_workers < workers) ThreadPool::Instance().Wake(workers);
    return threads;
  } catch (const std::exception&) {
    return 1;
  }
}

}  // namespace

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    throw std::invalid_argument("the thread count must be from 1 to " +
                                std::to_string(kMaxThreads) + ", not " +
                                std::to_string(count));
  }
  chosen_threads = count;
}

int num_threads() {
  if (IsForked()) return 1;
  if (int unset = 0; chosen_threads == 0) {
    chosen_threads.compare_exchange_strong(unset, DefaultThreads());
  }
  return chosen_threads;
}

void RunChunks(std::size_t count, ChunkFunction run, const void* context) {
  if (const std::size_t threads = WakeWorkersFor(count); threads > 1) {
    for (Job& job : jobs) {
      if (!job.TryTake()) continue;
      job.Post(count, threads, run, context);
      job.Work(0);
      job.Wait();
      job.Release();
      return;
    }
  }
  for (std::size_t chunk = 0; chunk < count; ++chunk) run(context, chunk);
}

}  // namespace infini::rt
