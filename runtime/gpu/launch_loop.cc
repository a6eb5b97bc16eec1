#include "runtime/gpu/launch_loop.h"

#include <cstddef>

#include "runtime/gpu/lifetimes.h"
#include "runtime/gpu/owned.h"

namespace infini::rt::gpu {
namespace {

class LaunchLoop final : public NativeGraph {
 public:
  // No graph keeps the compiled kernels loaded for work that is still queued.
  ~LaunchLoop() override {
    const OutsideCapture scope;
    Cleared(INFINI_VENDOR(EventSynchronize)(last_launch_.get()));
  }

  void Build(const Dependencies& dependencies, const Issue& issue) override {
    issue_ = issue;
    node_count_ = dependencies.size();
  }

  void Launch(runtime::Stream stream) override {
    // Launches share the arena, and the last may have been on another stream.
    Require(
        INFINI_VENDOR(StreamWaitEvent)(Native(stream), last_launch_.get(), 0));
    for (std::size_t node = 0; node < node_count_; ++node) issue_(node, stream);
    Require(INFINI_VENDOR(EventRecord)(last_launch_.get(), Native(stream)));
    DestroyRetired();
  }

  // Each launch issues every node anew.
  bool CanPatch(std::size_t /*node*/) const override { return true; }
  bool TryPatch(std::size_t /*node*/) override { return true; }

 private:
  Issue issue_;
  std::size_t node_count_ = 0;
  OwnedEvent last_launch_ = NewEvent();
};

}  // namespace

std::unique_ptr<NativeGraph> NewLaunchLoop() {
  return std::make_unique<LaunchLoop>();
}

}  // namespace infini::rt::gpu
