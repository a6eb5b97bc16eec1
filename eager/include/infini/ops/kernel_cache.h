#ifndef INFINI_OPS_KERNEL_CACHE_H_
#define INFINI_OPS_KERNEL_CACHE_H_

#include "infini/ops/export.h"
#include "infini/rt/gpu.h"

namespace infini::ops {

// Small eager calls on the CPU keep their prepared kernels: up to 64 for each
// of up to 64 threads. These are the counts of all.
INFINI_OPS_API rt::CacheCounts KernelCacheCounts();

// The GPU's matrix library chooses its algorithms once for each shape, of which
// up to 1,024 are kept.
INFINI_OPS_API rt::CacheCounts AlgorithmCacheCounts();

// Those of the cache of cuDNN's plans.
INFINI_OPS_API rt::CacheCounts DnnPlanCounts();

}  // namespace infini::ops

#endif  // INFINI_OPS_KERNEL_CACHE_H_
