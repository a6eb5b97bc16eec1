#include "eager/core/dnn_counts.h"

#include "infini/ops/kernel_cache.h"

namespace infini::ops {

rt::CacheCounts DnnPlanCounts() {
  return {DnnCounts::hits, DnnCounts::misses, DnnCounts::evictions};
}

}  // namespace infini::ops
