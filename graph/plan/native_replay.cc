#include "graph/plan/native_replay.h"

#include <utility>

#include "eager/distributed/world.h"

namespace infini::ops::graph {
namespace {

void Wait(void* stream) {
  Handle handle;
  handle.set_stream(stream);
  Synchronize(handle);
}

}  // namespace

NativeReplay::NativeReplay(const Dependencies& dependencies,
                           const std::vector<bool>& on_host, Issue issue)
    : node_count_(dependencies.size()), issue_(std::move(issue)) {
  for (std::size_t node = 0; node < node_count_; ++node) {
    if (on_host[node]) {
      segments_.push_back({node});
      has_host_nodes_ = true;
      continue;
    }
    if (node == 0 || on_host[node - 1])
      segments_.push_back({node, rt::Gpu::Find()->NewGraph()});
    // The stream itself orders a node after those of earlier segments.
    Segment& segment = segments_.back();
    std::vector<std::size_t>& within = segment.dependencies.emplace_back();
    for (std::size_t earlier : dependencies[node]) {
      if (earlier >= segment.first_node)
        within.push_back(earlier - segment.first_node);
    }
  }
}

void NativeReplay::AgreeOnStaleness(void* stream) {
  if (HoldsOnAnyRank(rt::Gpu::Find()->FaultOf(stream) != fault_)) MarkStale();
}

void NativeReplay::Build(void* stream) {
  rt::Fault* fault = rt::Gpu::Find()->FaultOf(stream);
  if (fault == fault_) return;
  MarkStale();  // A failure may leave some segments built for `fault`.
  for (const Segment& segment : segments_) {
    if (segment.graph == nullptr) continue;
    segment.graph->Build(segment.dependencies,
                         [this, first = segment.first_node, fault](
                             std::size_t node, void* lane) {
                           issue_(first + node, {lane, fault});
                         });
  }
  fault_ = fault;
}

void NativeReplay::Launch(void* stream) {
  Build(stream);
  LaunchSegments(stream);
  // The driver serialises launches of one graph, but not those of several, and
  // the next may come on another stream.
  if (has_host_nodes_) Wait(stream);
}

void NativeReplay::LaunchSegments(void* stream) {
  for (const Segment& segment : segments_) {
    if (segment.graph != nullptr) {
      segment.graph->Launch(stream);
      continue;
    }
    // The node waits too, but must not be blamed for an earlier one's fault.
    Wait(stream);
    try {
      issue_(segment.first_node, {stream, fault_});
    } catch (...) {
      Wait(stream);  // It may have enqueued work first.
      throw;
    }
  }
}

void NativeReplay::IssueOneByOne(void* stream) const {
  const Queue queue{stream, rt::Gpu::Find()->FaultOf(stream)};
  for (std::size_t node = 0; node < node_count_; ++node) issue_(node, queue);
}

}  // namespace infini::ops::graph
