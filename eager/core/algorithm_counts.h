#ifndef EAGER_CORE_ALGORITHM_COUNTS_H_
#define EAGER_CORE_ALGORITHM_COUNTS_H_

#include <atomic>
#include <cstddef>

namespace infini::ops {

// Behind AlgorithmCacheCounts, which also a build without such a cache has.
struct AlgorithmCounts {
  std::atomic<std::size_t> hits;
  std::atomic<std::size_t> misses;
  std::atomic<std::size_t> evictions;
};

extern AlgorithmCounts algorithm_counts;

}  // namespace infini::ops

#endif  // EAGER_CORE_ALGORITHM_COUNTS_H_
