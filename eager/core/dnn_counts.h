#ifndef EAGER_CORE_DNN_COUNTS_H_
#define EAGER_CORE_DNN_COUNTS_H_

#include <atomic>
#include <cstddef>

namespace infini::ops {

// Of the cache of cuDNN's plans. They are here since every build reports them.
struct DnnCounts {
  static inline std::atomic<std::size_t> hits;
  static inline std::atomic<std::size_t> misses;
  static inline std::atomic<std::size_t> evictions;
};

}  // namespace infini::ops

#endif  // EAGER_CORE_DNN_COUNTS_H_
