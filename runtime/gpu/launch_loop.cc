#include "runtime/gpu/launch_loop.h"

#include <cstddef>
#include <utility>

#include "runtime/gpu/lifetimes.h"

namespace infini::rt::gpu {
namespace {

class LaunchLoop final : public NativeGraph {
 public:
  explicit LaunchLoop(OwnedEvent last_launch)
      : last_launch_(std::move(last_launch)) {}

  // No graph keeps the compiled kernels loaded for work that is still queued.
  ~LaunchLoop() override {
    if (!last_launch_) return;
    const AnyContext context(last_launch_.get());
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

  std::unique_ptr<NativeGraph> ToLaunchLoop() && override {
    return NewLaunchLoop(std::move(last_launch_));
  }

 private:
  Issue issue_;
  std::size_t node_count_ = 0;
  OwnedEvent last_launch_;
};

}  // namespace

std::unique_ptr<NativeGraph> NewLaunchLoop(OwnedEvent&& last_launch) {
  return std::make_unique<LaunchLoop>(std::move(last_launch));
}

}  // namespace infini::rt::gpu
