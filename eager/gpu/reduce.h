// Warp and block reductions, in a fixed order. Every thread must take part, and
// every thread gets the result.
#ifndef EAGER_GPU_REDUCE_H_
#define EAGER_GPU_REDUCE_H_

#include <cmath>
#include <cstdint>
#include <cstring>

#include "vendor_threads.h"

namespace infini::ops::gpu {

struct Plus {
  template <typename T>
  INFINI_DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

// Ignores NaN.
struct Larger {
  template <typename T>
  INFINI_DEVICE T operator()(T a, T b) const {
    return std::fmax(a, b);
  }
};

// ShuffleXor, for a value of several words.
template <typename T>
INFINI_DEVICE T ExchangeLanes(T value, unsigned mask) {
  std::uint32_t words[sizeof(T) / 4];
  memcpy(words, &value, sizeof(T));
  INFINI_DEVICE_UNROLL for (std::uint32_t& word : words) word =
      ShuffleXor(word, mask);
  memcpy(&value, words, sizeof(T));
  return value;
}

// Over each group of `width` neighbouring lanes, a power of two.
template <typename T, typename Combine>
INFINI_DEVICE T ReduceLanes(T value, const Combine& combine,
                            unsigned width = kWarpWidth) {
  for (unsigned mask = width / 2; mask > 0; mask /= 2)
    value = combine(value, ExchangeLanes(value, mask));
  return value;
}

template <typename T>
struct WarpResults {
  T of_warp[32];
};

template <typename T, typename Combine>
INFINI_DEVICE T ReduceBlock(T value, const Combine& combine) {
  value = ReduceLanes(value, combine);
  if (BlockSize() == kWarpWidth) return value;
  T* results = Shared<WarpResults<T>>().of_warp;
  Barrier();  // The last reduction's results have been read.
  if (ThreadIndex() % kWarpWidth == 0)
    results[ThreadIndex() / kWarpWidth] = value;
  Barrier();
  value = results[0];
  for (unsigned warp = 1; warp < BlockSize() / kWarpWidth; ++warp)
    value = combine(value, results[warp]);
  return value;
}

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_REDUCE_H_
