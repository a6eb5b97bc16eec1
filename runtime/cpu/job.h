// A thread-pool job: one caller posts chunks of work, and threads claim them,
// with work stealing. It ends when its chunks do, so the caller can finish
// alone.
#ifndef RUNTIME_CPU_JOB_H_
#define RUNTIME_CPU_JOB_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "infini/rt/threads.h"

namespace infini::rt {

inline void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// One thread's share of a job. Others steal from its far end, so from call to
// call a thread works on the same data, which is then in its own cache.
class alignas(64) WorkRange {
 public:
  void Fill(std::uint32_t begin, std::uint32_t end) {
    unclaimed_.store({begin, end}, std::memory_order_release);
  }

  std::optional<std::uint32_t> Claim(bool is_owner) {
    Range seen = unclaimed_.load(std::memory_order_relaxed);
    while (seen.begin < seen.end) {
      Range rest = seen;
      const std::uint32_t chunk = is_owner ? rest.begin++ : --rest.end;
      if (unclaimed_.compare_exchange_weak(seen, rest,
                                           std::memory_order_acquire))
        return chunk;
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Range {
    std::uint32_t begin;
    std::uint32_t end;
  };

  std::atomic<Range> unclaimed_;
};

class alignas(64) Job {
 public:
  bool TryTake() { return !taken_.exchange(true, std::memory_order_acquire); }
  void Release() { taken_.store(false, std::memory_order_release); }

  void Post(std::size_t count, std::size_t threads, ChunkFunction run,
            const void* context) {
    run_ = run;
    context_ = context;
    const std::size_t ranges = std::min(threads, ranges_.size());
    range_count_.store(ranges, std::memory_order_relaxed);
    unfinished_.store(count, std::memory_order_relaxed);
    for (std::size_t i = ranges; i-- > 0;)
      ranges_[i].Fill(count * i / ranges, count * (i + 1) / ranges);
  }

  // Runs chunks until none is left to claim, those of its own range first. The
  // caller is thread 0. False if it got none.
  bool Work(std::size_t thread) {
    if (unfinished_.load(std::memory_order_relaxed) == 0) return false;
    // The count may be another job's. Then this thread only steals less than it
    // could.
    const std::size_t ranges = range_count_.load(std::memory_order_relaxed);
    std::uint32_t done = 0;
    for (std::size_t i = 0; i < ranges; ++i) {
      WorkRange& range = ranges_[(thread + i) % ranges];
      // The job cannot end, nor its fields change, while we hold a chunk.
      for (; const auto chunk = range.Claim(i == 0); ++done)
        run_(context_, *chunk);
    }
    if (done > 0 && unfinished_.fetch_sub(done) == done && caller_asleep_)
      unfinished_.notify_one();
    return done > 0;
  }

  void Wait() {
    for (int spin = 0; spin < kSpinsBeforeSleep; ++spin) {
      if (unfinished_.load(std::memory_order_acquire) == 0) return;
      Pause();
    }
    caller_asleep_ = true;
    while (const std::uint32_t left = unfinished_) unfinished_.wait(left);
    caller_asleep_ = false;
  }

 private:
  // Some tens of microseconds: about what one chunk takes.
  static constexpr int kSpinsBeforeSleep = 2048;

  std::atomic<bool> taken_ = false;
  std::atomic<bool> caller_asleep_ = false;
  std::atomic<std::uint32_t> unfinished_ = 0;
  std::atomic<std::size_t> range_count_ = 0;
  ChunkFunction run_ = nullptr;
  const void* context_ = nullptr;
  std::array<WorkRange, 64> ranges_;  // More threads than these share them.
};

}  // namespace infini::rt

#endif  // RUNTIME_CPU_JOB_H_
