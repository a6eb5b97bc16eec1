#include "graph/memory_plan.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <new>
#include <set>
#include <tuple>
#include <utility>

#include "eager/allocation.h"

namespace infini::ops::graph {
namespace {

class Arena {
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

}  // namespace

MemoryPlan PlanMemory(const std::vector<Lifetime>& lifetimes) {
  // Moment, whether the block is released, block.
  std::vector<std::tuple<std::size_t, bool, std::size_t>> events;
  for (std::size_t block = 0; block < lifetimes.size(); ++block) {
    if (lifetimes[block].bytes == 0) continue;
    events.emplace_back(lifetimes[block].first, false, block);
    events.emplace_back(lifetimes[block].last, true, block);
  }
  std::sort(events.begin(), events.end());

  MemoryPlan plan{std::vector<std::size_t>(lifetimes.size())};
  Arena arena;
  for (const auto& [moment, releases, block] : events) {
    const std::size_t bytes = AlignUp(lifetimes[block].bytes);
    if (releases) {
      arena.Release(plan.offsets[block], bytes);
    } else {
      plan.offsets[block] = arena.Take(bytes);
    }
  }
  plan.arena_bytes = arena.peak();
  return plan;
}

}  // namespace infini::ops::graph
