// The emulated vendor's kernels. A block's threads are fibres on the host. Each
// warp runs as far as it can before the next, so a missing barrier shows.
#ifndef TESTS_EMULATED_VENDOR_DEVICE_H_
#define TESTS_EMULATED_VENDOR_DEVICE_H_

#include <functional>

#include "runtime/gpu/full/submit.h"
#include "vendor_runtime.h"
#include "vendor_threads.h"

namespace infini::ops::gpu {

namespace emulated {

// Without a fixed one, launches cycle through the orders.
enum class ThreadOrder { kAscending, kDescending, kShuffled, kInTurn };
void SetThreadOrder(ThreadOrder order);

emuError_t Launch(std::function<void()> body, unsigned blocks,
                  unsigned block_size, emuStream_t stream);

}  // namespace emulated

template <typename Body>
emuError_t Launch(const Body& body, unsigned blocks, unsigned threads,
                  emuStream_t stream) {
  return rt::gpu::Submit({body, blocks, threads}, stream);
}

}  // namespace infini::ops::gpu

#endif  // TESTS_EMULATED_VENDOR_DEVICE_H_
