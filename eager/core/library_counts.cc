#include "eager/core/library_counts.h"

#include "infini/ops/kernel_cache.h"

namespace infini::ops {
namespace {

rt::CacheCounts Read(const LibraryCounts& counts) {
  return {counts.hits, counts.misses, counts.evictions};
}

}  // namespace

LibraryCounts algorithm_counts;
LibraryCounts dnn_plan_counts;

rt::CacheCounts AlgorithmCacheCounts() { return Read(algorithm_counts); }
rt::CacheCounts DnnPlanCounts() { return Read(dnn_plan_counts); }

}  // namespace infini::ops
