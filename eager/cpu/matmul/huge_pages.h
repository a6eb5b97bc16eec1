#ifndef EAGER_CPU_MATMUL_HUGE_PAGES_H_
#define EAGER_CPU_MATMUL_HUGE_PAGES_H_

#include <cstddef>
#include <memory>

namespace infini::ops::cpu {

// Memory for weights. Streaming them through small pages misses the TLB every 4
// KiB, and most are smaller than a huge page, so several share one. Throws
// std::bad_alloc.
std::shared_ptr<void> AllocateOnHugePages(std::size_t bytes);

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_MATMUL_HUGE_PAGES_H_
