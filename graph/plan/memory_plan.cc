#include "graph/plan/memory_plan.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <new>
#include <set>
#include <tuple>
#include <utility>

#include "eager/core/allocation.h"

namespace infini::ops::graph {
namespace {

class Gaps {
 public:
  std::size_t peak() const { return peak_; }

  std::size_t Take(std::size_t bytes) {
    const auto tightest = by_size_.lower_bound({bytes, 0});
    if (tightest == by_size_.end()) {
      if (__builtin_add_overflow(top_, bytes, &top_)) throw std::bad_alloc();
      peak_ = std::max(peak_, top_);
      return top_ - bytes;
    }
    const auto [size, offset] = *tightest;
    RemoveGap(by_offset_.find(offset));
    if (size > bytes) AddGap(offset + bytes, size - bytes);
    return offset;
  }

  void Release(std::size_t offset, std::size_t bytes) {
    if (const auto after = by_offset_.find(offset + bytes);
        after != by_offset_.end())
      bytes += RemoveGap(after);
    if (auto before = by_offset_.lower_bound(offset);
        before != by_offset_.begin()) {
      --before;
      if (before->first + before->second == offset) {
        offset = before->first;
        bytes += RemoveGap(before);
      }
    }
    if (offset + bytes == top_) {
      top_ = offset;
    } else {
      AddGap(offset, bytes);
    }
  }

 private:
  void AddGap(std::size_t offset, std::size_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  std::size_t RemoveGap(std::map<std::size_t, std::size_t>::iterator gap) {
    const auto [offset, bytes] = *gap;
    by_size_.erase({bytes, offset});
    by_offset_.erase(gap);
    return bytes;
  }

  // The gaps below the top.
  std::map<std::size_t, std::size_t> by_offset_;
  std::set<std::pair<std::size_t, std::size_t>> by_size_;
  std::size_t top_ = 0;
  std::size_t peak_ = 0;
};

// Each block takes the tightest free gap when it becomes live.
MemoryPlan PlaceInOrderOfTime(const std::vector<Lifetime>& lifetimes) {
  // Moment, whether the block is released, block.
  std::vector<std::tuple<std::size_t, bool, std::size_t>> events;
  for (std::size_t block = 0; block < lifetimes.size(); ++block) {
    if (lifetimes[block].bytes == 0) continue;
    events.emplace_back(lifetimes[block].first, false, block);
    events.emplace_back(lifetimes[block].last, true, block);
  }
  std::sort(events.begin(), events.end());

  MemoryPlan plan{std::vector<std::size_t>(lifetimes.size())};
  Gaps arena;
  std::size_t live = 0;
  for (const auto& [moment, releases, block] : events) {
    const std::size_t bytes = AlignUp(lifetimes[block].bytes);
    if (releases) {
      arena.Release(plan.offsets[block], bytes);
      live -= bytes;
    } else {
      plan.offsets[block] = arena.Take(bytes);
      plan.live_bytes = std::max(plan.live_bytes, live += bytes);
    }
  }
  plan.arena_bytes = arena.peak();
  return plan;
}

// The largest blocks go first, each to the lowest place that the blocks live
// with it leave. That is quadratic, and usually tighter.
MemoryPlan PlaceInOrderOfSize(const std::vector<Lifetime>& lifetimes,
                              std::vector<std::size_t> blocks) {
  std::ranges::stable_sort(blocks, std::greater(), [&](std::size_t block) {
    return lifetimes[block].bytes;
  });
  MemoryPlan plan{std::vector<std::size_t>(lifetimes.size())};
  std::vector<std::size_t> placed;  // By offset.
  for (std::size_t block : blocks) {
    const Lifetime& life = lifetimes[block];
    std::size_t& offset = plan.offsets[block];
    for (std::size_t other : placed) {
      const Lifetime& other_life = lifetimes[other];
      if (other_life.last < life.first || life.last < other_life.first)
        continue;
      if (plan.offsets[other] >= offset + life.bytes) break;
      offset =
          std::max(offset, plan.offsets[other] + AlignUp(other_life.bytes));
    }
    placed.insert(std::ranges::upper_bound(
                      placed, offset, {},
                      [&](std::size_t other) { return plan.offsets[other]; }),
                  block);
    plan.arena_bytes = std::max(plan.arena_bytes, offset + AlignUp(life.bytes));
  }
  return plan;
}

}  // namespace

MemoryPlan PlanMemory(const std::vector<Lifetime>& lifetimes) {
  constexpr std::size_t kMaxBlocksForQuadratic = 4096;
  MemoryPlan by_time = PlaceInOrderOfTime(lifetimes);
  std::vector<std::size_t> blocks;
  for (std::size_t block = 0; block < lifetimes.size(); ++block) {
    if (lifetimes[block].bytes > 0) blocks.push_back(block);
  }
  if (by_time.arena_bytes == by_time.live_bytes ||
      blocks.size() > kMaxBlocksForQuadratic)
    return by_time;
  MemoryPlan by_size = PlaceInOrderOfSize(lifetimes, std::move(blocks));
  by_size.live_bytes = by_time.live_bytes;
  return by_size.arena_bytes < by_time.arena_bytes ? by_size : by_time;
}

}  // namespace infini::ops::graph
