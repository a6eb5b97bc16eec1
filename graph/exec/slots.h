#ifndef GRAPH_EXEC_SLOTS_H_
#define GRAPH_EXEC_SLOTS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "eager/core/allocation.h"
#include "eager/core/backend.h"
#include "eager/core/slack.h"
#include "graph/exec/arena.h"
#include "graph/ir/view.h"

namespace infini::ops::graph {

// The memory, shared by a runner's execs, for the inputs and outputs that an
// exec cannot use where they lie. Runs that ask for the same slots get the same
// addresses, so a steady run allocates nothing and moves no pointer.
class Slots {
 public:
  enum Block {
    kHost,
    kDevice,
    kUploaded,  // On the device. It is filled from kGathered, in one copy.
    kGathered,
    kBlockCount
  };
  struct Slot {
    Block block;
    std::size_t offset;
  };

  // A run calls Clear, then Add for each slot, then Reserve.
  void Clear() { used_.fill(0); }

  Slot Add(std::size_t bytes, Device device, bool is_upload = false) {
    const Block block = is_upload ? kUploaded : IsGpu(device) ? kDevice : kHost;
    if (IsGpu(device)) device_ = device;
    const Slot slot{block, used_[block]};
    used_[block] += AlignUp(WithSlack(bytes, device) + (bytes == 0 ? 1 : 0));
    used_[kGathered] = used_[kUploaded];
    return slot;
  }

  void Reserve() {
    for (std::size_t block = 0; block < kBlockCount; ++block) {
      if (used_[block] == 0) continue;
      const bool on_host = block == kHost || block == kGathered;
      storages_[block] =
          &arenas_[block].Reserve(used_[block], on_host ? Device() : device_);
    }
  }

  void MoveTo(void* stream) {
    arenas_[kDevice].MoveTo(stream);
    arenas_[kUploaded].MoveTo(stream);
  }

  const Storage& storage(Slot slot) const { return *storages_[slot.block]; }
  std::uintptr_t address(Slot slot) const {
    return RangeOf(storage(slot)).begin + slot.offset;
  }

  void Upload(void* stream) const {
    if (used_[kUploaded] == 0) return;
    const DeviceScope scope(device_);
    rt::Gpu::Find()->UploadAsync(storages_[kUploaded]->base(),
                                 storages_[kGathered]->base(), used_[kUploaded],
                                 stream);
  }

 private:
  Device device_;
  std::array<Arena, kBlockCount> arenas_;
  std::array<std::size_t, kBlockCount> used_{};
  std::array<const Storage*, kBlockCount> storages_{};
};

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_SLOTS_H_
