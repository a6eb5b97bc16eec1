// Kernels are plain structs with a device `operator()(Frame)`. This makes one a
// step, and gives it what every kernel needs.
#ifndef EAGER_GPU_LAUNCH_H_
#define EAGER_GPU_LAUNCH_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "eager/core/allocation.h"
#include "eager/core/call.h"
#include "eager/core/kernel.h"
#include "eager/core/throw.h"
#include "runtime/gpu/vendor.h"
#include "vendor_device.h"

namespace infini::ops::gpu {

// The workspace, and the parameters of the largest operator.
inline constexpr std::size_t kMaxSlots = 24;
// For kernels whose threads do not cooperate.
inline constexpr unsigned kBlockSize = 256;

// A body with its frame, passed to the device by value.
template <typename Body, std::size_t kSlots>
struct Bound {
  // A body with smaller blocks may say so, and then gets more registers.
  static constexpr unsigned kMaxThreads = [] {
    if constexpr (requires { Body::kThreads; }) return Body::kThreads;
    return 512U;
  }();

  std::byte* pointers[kSlots];
  Queue queue;
  Body body;

  INFINI_DEVICE void operator()() const { body(Frame{pointers, &queue}); }
};

struct Geometry {
  static constexpr std::size_t kMaxBlocks =
      std::numeric_limits<std::int32_t>::max();

  Geometry(std::size_t block_count, unsigned block_size)
      : blocks(static_cast<unsigned>(block_count)), threads(block_size) {
    if (block_count > kMaxBlocks) {
      ThrowUnsupported("the call needs ", block_count,
                       " thread blocks; the limit is 2^31 - 1");
    }
  }

  // A thread for each of `items`. See ItemIndex.
  static Geometry ForItems(std::size_t items) {
    return {DivideUp(items, kBlockSize), WholeWarps(items, kBlockSize)};
  }

  // At least `threads`, if that is no more than `most`.
  static unsigned WholeWarps(std::size_t threads, unsigned most) {
    return static_cast<unsigned>(
        AlignUp(std::clamp<std::size_t>(threads, 1, most), kWarpWidth));
  }

  unsigned blocks;
  unsigned threads;
};

// Only the first `slot_count` of `pointers` are read.
template <std::size_t kSlots = kMaxSlots, typename Body>
void Enqueue(const Body& body, Geometry geometry, Frame frame,
             std::size_t slot_count) {
  static_assert(sizeof(Bound<Body, kSlots>) <= 4096,
                "past some vendors' limit");
  Bound<Body, kSlots> bound{{}, *frame.queue, body};
  std::copy_n(frame.pointers, std::min(slot_count, kSlots), bound.pointers);
  rt::gpu::Require(Launch(bound, geometry.blocks, geometry.threads,
                          rt::gpu::Native(frame.queue->stream)));
}

template <typename Body>
void AddLaunch(Kernel& kernel, Geometry geometry, const Body& body) {
  if (geometry.blocks == 0) return;
  kernel.Add([body, geometry, slots = kernel.slot_count()](Frame frame) {
    Enqueue(body, geometry, frame, slots);
  });
}

// A short table of slots for one launch, which takes up to kOperands from a
// table of any length, such as that of several fused calls.
template <std::size_t kOperands>
class OwnSlots {
 public:
  // The same operand, for the body to address.
  Operand Take(const Operand& operand) {
    if (!operand) return operand;
    sources_[count_] = operand.address();
    return {&*operand, operand.name(), count_++};
  }

  template <typename Body>
  void Enqueue(const Body& body, Geometry geometry, Frame frame) const {
    std::byte* pointers[1 + kOperands];
    for (std::size_t i = 0; i < count_; ++i) pointers[i] = frame[sources_[i]];
    gpu::Enqueue<1 + kOperands>(body, geometry, {pointers, frame.queue},
                                count_);
  }

 private:
  Address sources_[1 + kOperands];  // The workspace stays first.
  std::size_t count_ = 1;
};

template <typename Body, std::size_t kOperands>
void AddLaunch(Kernel& kernel, Geometry geometry, const Body& body,
               const OwnSlots<kOperands>& slots) {
  if (geometry.blocks == 0) return;
  kernel.Add([body, geometry, slots](Frame frame) {
    slots.Enqueue(body, geometry, frame);
  });
}

// May be past the last item, in the last block.
INFINI_DEVICE std::size_t ItemIndex() {
  return std::size_t{BlockIndex()} * BlockSize() + ThreadIndex();
}

// The first report since the last synchronisation wins. Threads that report at
// the same moment may mix their numbers.
INFINI_DEVICE void Report(Frame frame, const char* what, std::int64_t index = 0,
                          std::int64_t limit = -1) {
  volatile rt::Fault& fault = *frame.queue->fault;
  if (fault.what != nullptr) return;
  fault.index = index;
  fault.limit = limit;
  fault.what = what;
}

// The range that an index from the data must lie in.
struct IndexLimit {
  template <typename Integer>
  IndexLimit(const char* what, Integer limit)
      : what(what), limit(static_cast<std::int64_t>(limit)) {}

  // Reports an index that it does not admit.
  INFINI_DEVICE bool Admits(Frame frame, std::int64_t index) const {
    const bool inside = index >= 0 && index < limit;
    if (!inside) Report(frame, what, index, limit);
    return inside;
  }

  const char* what;  // The host's pointer: only ever passed back.
  std::int64_t limit;
};

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_LAUNCH_H_
