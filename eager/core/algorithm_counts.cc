#include "eager/core/algorithm_counts.h"

#include "infini/ops/kernel_cache.h"

namespace infini::ops {

AlgorithmCounts algorithm_counts;

rt::CacheCounts AlgorithmCacheCounts() {
  return {algorithm_counts.hits, algorithm_counts.misses,
          algorithm_counts.evictions};
}

}  // namespace infini::ops
