// Builds the vendor's graph by capturing launches, since the BLAS library's
// nodes cannot be made any other way. Branches are captured on several streams,
// the lanes, and events between those become the graph's edges.
#include "runtime/gpu/native_graph.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <exception>
#include <utility>
#include <vector>

#include "infini/rt/fallbacks.h"
#include "runtime/gpu/launch_loop.h"
#include "runtime/gpu/lifetimes.h"
#include "runtime/gpu/owned.h"
#include "vendor_patcher.h"

namespace infini::rt::gpu {
namespace {

using OwnedGraph = Owned<INFINI_VENDOR(Graph_t), INFINI_VENDOR(GraphDestroy)>;
using OwnedExec =
    Owned<INFINI_VENDOR(GraphExec_t), INFINI_VENDOR(GraphExecDestroy)>;

// A node follows on in the lane of a dependency that is still last there, which
// adds no edge. Failing that, it takes the lane that has been idle longest.
std::vector<std::size_t> AssignLanes(
    const NativeGraph::Dependencies& dependencies) {
  std::vector<std::size_t> lanes;
  std::array<std::size_t, kLanes> ends{};  // One past each lane's last node.
  for (const std::vector<std::size_t>& earlier : dependencies) {
    std::size_t lane =
        std::min_element(ends.begin(), ends.end()) - ends.begin();
    for (std::size_t node : earlier) {
      if (ends[lanes[node]] == node + 1) lane = lanes[node];
    }
    lanes.push_back(lane);
    ends[lane] = lanes.size();
  }
  return lanes;
}

// An open capture on a set of lanes. However it is left, they are usable again.
class LaneCapture {
 public:
  explicit LaneCapture(const std::array<OwnedStream, kLanes>& lanes)
      : lanes_(lanes), marker_(NewEvent()) {
    Require(INFINI_VENDOR(StreamBeginCapture)(origin(), kCaptureMode));
  }
  LaneCapture(const LaneCapture&) = delete;
  LaneCapture& operator=(const LaneCapture&) = delete;
  ~LaneCapture() {
    INFINI_VENDOR(Graph_t) abandoned = nullptr;
    if (open_) Cleared(INFINI_VENDOR(StreamEndCapture)(origin(), &abandoned));
    OwnedGraph{abandoned}.reset();
  }

  void Fork() {
    for (std::size_t lane = 1; lane < kLanes; ++lane)
      Order(lanes_[lane].get(), origin());
  }

  OwnedGraph Join() {
    for (std::size_t lane = 1; lane < kLanes; ++lane)
      Order(origin(), lanes_[lane].get());
    INFINI_VENDOR(Graph_t) graph = nullptr;
    open_ = false;
    const VendorError error =
        Cleared(INFINI_VENDOR(StreamEndCapture)(origin(), &graph));
    if (error != INFINI_VENDOR(Success) &&
        error != INFINI_VENDOR(ErrorMemoryAllocation))
      throw CaptureInvalidated(INFINI_VENDOR(GetErrorString)(error));
    Require(error);
    return OwnedGraph(graph);
  }

  // Once it is, any call may have failed for that alone, each in its own way.
  bool IsInvalidated() const { return open_ && !CaptureOn(origin()).is_valid; }

 private:
  VendorStream origin() const { return lanes_[0].get(); }

  void Order(VendorStream later, VendorStream earlier) {
    Require(INFINI_VENDOR(EventRecord)(marker_.get(), earlier));
    Require(INFINI_VENDOR(StreamWaitEvent)(later, marker_.get(), 0));
  }

  const OwnCapture mark_;
  const std::array<OwnedStream, kLanes>& lanes_;
  OwnedEvent marker_;
  bool open_ = true;
};

class VendorGraph final : public NativeGraph {
 public:
  VendorGraph() {
    for (OwnedStream& lane : lanes_) lane = NewStream();
  }

  ~VendorGraph() override {
    try {
      Retire(std::move(exec_));
    } catch (...) {  // NOLINT(bugprone-empty-catch): no memory, so it goes now.
    }
  }

  void Build(const Dependencies& dependencies, const Issue& issue) override {
    issue_ = issue;
    std::vector<NodePatcher> patchers(dependencies.size());
    OwnedGraph graph = Capture(dependencies, patchers);
    const OutsideCapture scope;
    // An updated exec still goes by the nodes of the graph that it was made of.
    if (exec_ &&
        AreInSamePlaces(patchers_, graph_.get(), patchers, graph.get()) &&
        TryUpdate(exec_.get(), graph.get()))
      return;
    INFINI_VENDOR(GraphExec_t) exec = nullptr;
    Require(Instantiate(&exec, graph.get()));
    OwnedExec replaced = std::exchange(exec_, OwnedExec(exec));
    is_replacement_ = replaced != nullptr;
    graph_ = std::move(graph);
    patchers_ = std::move(patchers);
    Retire(std::move(replaced));
  }

  bool CanPatch(std::size_t node) const override {
    return patchers_[node].can_patch();
  }

  bool TryPatch(std::size_t node) override {
    const OutsideCapture scope;
    return CanPatch(node) && patchers_[node].TryPatch(exec_.get(), [&] {
      issue_(node, lanes_[0].get());
    });
  }

  void Launch(runtime::Stream stream) override {
    // Launches that were not serialised would share the arena.
    if (std::exchange(is_replacement_, false) || !kExecSerializesLaunches)
      Require(INFINI_VENDOR(StreamWaitEvent)(Native(stream), last_launch_.get(),
                                             0));
    Require(INFINI_VENDOR(GraphLaunch)(exec_.get(), Native(stream)));
    Require(INFINI_VENDOR(EventRecord)(last_launch_.get(), Native(stream)));
    DestroyRetired();
  }

  std::unique_ptr<NativeGraph> ToLaunchLoop() && override {
    NoteFallback("CUDA Graphs",
                 "every capture was invalidated, as when another thread "
                 "synchronises the device or a custom operator waits");
    return NewLaunchLoop(std::move(last_launch_));
  }

 private:
  OwnedGraph Capture(const Dependencies& dependencies,
                     std::vector<NodePatcher>& patchers) {
    const std::vector<std::size_t> lanes = AssignLanes(dependencies);
    // Only a node that another lane waits for needs an event.
    std::vector<OwnedEvent> done(lanes.size());
    for (std::size_t node = 0; node < lanes.size(); ++node) {
      for (std::size_t earlier : dependencies[node]) {
        if (lanes[earlier] != lanes[node] && !done[earlier])
          done[earlier] = NewEvent();
      }
    }

    LaneCapture capture(lanes_);
    try {
      capture.Fork();
      for (std::size_t node = 0; node < lanes.size(); ++node) {
        VendorStream stream = lanes_[lanes[node]].get();
        for (std::size_t earlier : dependencies[node]) {
          if (lanes[earlier] != lanes[node])
            Require(
                INFINI_VENDOR(StreamWaitEvent)(stream, done[earlier].get(), 0));
        }
        patchers[node].Capture(stream, [&] { issue_(node, stream); });
        if (done[node])
          Require(INFINI_VENDOR(EventRecord)(done[node].get(), stream));
      }
      return capture.Join();
    } catch (const std::exception& error) {
      if (capture.IsInvalidated()) throw CaptureInvalidated(error.what());
      throw;
    }
  }

  std::array<OwnedStream, kLanes> lanes_;
  Issue issue_;
  OwnedGraph graph_;  // It owns the nodes that the patchers name.
  std::vector<NodePatcher> patchers_;
  OwnedExec exec_;
  OwnedEvent last_launch_ = NewEvent();
  bool is_replacement_ = false;
};

}  // namespace

std::unique_ptr<NativeGraph> NewNativeGraph() {
  return std::make_unique<VendorGraph>();
}

}  // namespace infini::rt::gpu
