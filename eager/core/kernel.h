// A prepared call. It holds no pointers to tensors, so that one preparation
// serves any number of launches on any buffers.
#ifndef EAGER_CORE_KERNEL_H_
#define EAGER_CORE_KERNEL_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>
#include <vector>

#include "eager/core/host_device.h"
#include "infini/ops/types.h"
#include "infini/rt/gpu.h"

namespace infini::ops {

// A launch is given one pointer for each slot: the workspace, then the
// parameters in order, then the members of a list of tensors.
inline constexpr std::size_t kWorkspaceSlot = 0;

// A location in one of a launch's tensors: a slot and an offset.
struct Address {
  std::size_t slot = kWorkspaceSlot;
  std::ptrdiff_t offset = 0;  // In bytes.

  Address operator+(std::ptrdiff_t bytes) const {
    return {slot, offset + bytes};
  }
};

// Where a GPU's steps are enqueued, and where they report a bad index.
struct Queue {
  void* stream;
  rt::Fault* fault;
};

// What a step is launched on.
struct Frame {
  std::byte* const* pointers;
  const Queue* queue;  // Null on the CPU.

  INFINI_HOST_DEVICE std::byte* operator[](Address address) const {
    return pointers[address.slot] + address.offset;
  }
};

// The work in a chunk, counted in simple operations on one element: a few
// microseconds, well above what it costs to hand one to another thread.
inline constexpr std::size_t kChunkCost = std::size_t{1} << 15;

using StepFunction = void (*)(const void* state, Frame frame,
                              std::size_t chunk);

// A sequence of steps, each made of chunks that may run in parallel. Steps
// never allocate, lock or look anything up. Only a step from Add may throw:
// that is how a bad index in the data is reported. On a GPU each step is one
// chunk, which enqueues its work.
class Kernel {
 public:
  struct Step {
    StepFunction run;
    std::size_t state_offset;
    std::size_t chunks;
    // Total over its chunks. 0 if the step must stay on the launching thread.
    std::size_t cost;
  };

  explicit Kernel(std::size_t slot_count) : slot_count_(slot_count) {}

  // Appends a step that calls `body(frame, chunk)` for each chunk.
  template <typename Body>
  void AddChunks(std::size_t chunks, const Body& body,
                 std::size_t chunk_cost = kChunkCost) {
    static_assert(std::is_trivially_copy_constructible_v<Body> &&
                  alignof(Body) <= alignof(Word));
    if (chunks == 0) return;
    steps_.push_back({[](const void* state, Frame frame, std::size_t chunk) {
                        (*static_cast<const Body*>(state))(frame, chunk);
                      },
                      state_.size(), chunks, chunks * chunk_cost});
    new (state_.extend((sizeof(Body) + sizeof(Word) - 1) / sizeof(Word)))
        Body(body);
  }

  // Appends a step that calls `body(frame)` on the launching thread.
  template <typename Body>
  void Add(const Body& body) {
    AddChunks(
        1, [body](Frame frame, std::size_t) { body(frame); }, 0);
  }

  // Keeps `object` for as long as the steps may run, so that they can point to
  // it. For fused kernels, whose size varies; an eager call must not allocate.
  template <typename T>
  const T* Keep(const std::shared_ptr<T>& object) {
    kept_.push_back(object);
    return object.get();
  }
  const std::vector<std::shared_ptr<const void>>& kept() const { return kept_; }

  // Reserves a row-major tensor in the workspace.
  Tensor Scratch(Tensor::ShapeView shape, DataType dtype, Device device);
  static bool IsScratch(const Tensor& tensor) {
    return tensor.storage() == &kWorkspace;
  }

  Span<Step> steps() const { return steps_; }
  const void* state(const Step& step) const {
    return state_.data() + step.state_offset;
  }
  // All the steps' states, each at its `state_offset`.
  Span<std::uint64_t> states() const { return state_; }
  std::size_t slot_count() const { return slot_count_; }
  std::size_t workspace_bytes() const { return workspace_bytes_; }

  void Launch(Frame frame) const {
    for (const Step& step : steps_) {
      if (step.chunks == 1) {
        step.run(state(step), frame, 0);
      } else {
        LaunchOnThreads(step, frame);
      }
    }
  }

 private:
  using Word = std::uint64_t;

  static const Storage kWorkspace;

  void LaunchOnThreads(const Step& step, Frame frame) const;

  std::size_t slot_count_;
  std::size_t workspace_bytes_ = 0;
  SmallVector<Step, 8> steps_;
  SmallVector<Word, 512> state_;
  std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace infini::ops

#endif  // EAGER_CORE_KERNEL_H_
