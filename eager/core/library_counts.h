// The counts of the caches in front of a GPU's libraries. They are here since
// every build reports them, also one with no such cache.
#ifndef EAGER_CORE_LIBRARY_COUNTS_H_
#define EAGER_CORE_LIBRARY_COUNTS_H_

#include <atomic>
#include <cstddef>

namespace infini::ops {

struct LibraryCounts {
  std::atomic<std::size_t> hits;
  std::atomic<std::size_t> misses;
  std::atomic<std::size_t> evictions;
};

extern LibraryCounts algorithm_counts;
extern LibraryCounts dnn_plan_counts;

}  // namespace infini::ops

#endif  // EAGER_CORE_LIBRARY_COUNTS_H_
