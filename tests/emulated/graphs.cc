// Stream capture and graphs.
#include <algorithm>
#include <utility>

#include "work.h"

using emulated::IsOutOfMemory;
using emulated::Locked;
using emulated::Resolve;

struct EmuGraphExec {
  std::shared_ptr<const EmuGraph> graph;
  std::shared_ptr<emulated::Work> last_launch;
  std::vector<std::weak_ptr<EmuGraphNode>> handles;
};

struct EmuUserObject {
  std::shared_ptr<void> owned;
};

namespace {

std::shared_ptr<EmuGraph> CopyOf(const EmuGraph& graph) {
  return std::make_shared<EmuGraph>(EmuGraph{graph.nodes, graph.retained});
}

emuGraphNode_t HandleOf(EmuGraph& graph, std::size_t index) {
  std::shared_ptr<EmuGraphNode>& handle = graph.handles[index];
  if (!handle) handle = std::make_shared<EmuGraphNode>(EmuGraphNode{index});
  return handle.get();
}

// Depth first from the last node back: as far from the order of the calls as
// the edges allow, so that a missing one shows.
void RunGraph(const EmuGraph& graph) {
  std::vector<bool> done(graph.nodes.size());
  std::vector<std::size_t> pending;
  pending.reserve(graph.nodes.size());
  for (std::size_t node = 0; node < graph.nodes.size(); ++node)
    pending.push_back(node);
  while (!pending.empty()) {
    const std::size_t node = pending.back();
    const std::set<std::size_t>& after = graph.nodes[node].after;
    const auto blocker =
        std::find_if(after.rbegin(), after.rend(),
                     [&](std::size_t earlier) { return !done[earlier]; });
    if (blocker != after.rend()) {
      pending.push_back(*blocker);
      continue;
    }
    pending.pop_back();
    if (!done[node]) graph.nodes[node].run();
    done[node] = true;
  }
}

// Whether every node comes before the end of the origin stream.
bool IsJoined(const EmuGraph& graph, std::set<std::size_t> reached) {
  for (std::size_t node = graph.nodes.size(); node-- > 0;) {
    if (!reached.contains(node)) return false;
    reached.insert(graph.nodes[node].after.begin(),
                   graph.nodes[node].after.end());
  }
  return true;
}

}  // namespace

emuError_t emuThreadExchangeStreamCaptureMode(emuStreamCaptureMode* mode) {
  return Locked([&] {
    std::swap(*mode, emulated::thread_mode);
    return emuSuccess;
  });
}

emuError_t emuStreamBeginCapture(emuStream_t stream,
                                 emuStreamCaptureMode mode) {
  return Locked([&] {
    if (stream == nullptr) return emuErrorStreamCaptureUnsupported;
    if (stream->capture) return emuErrorIllegalState;
    if (IsOutOfMemory()) return emuErrorMemoryAllocation;
    ++emuProbe().captures;
    stream->capture = std::make_shared<emulated::Capture>(
        emulated::Capture{stream, mode, std::this_thread::get_id(),
                          std::make_unique<EmuGraph>()});
    return emuSuccess;
  });
}

emuError_t emuStreamEndCapture(emuStream_t stream, emuGraph_t* graph) {
  return Locked([&] {
    *graph = nullptr;
    const auto capture = stream != nullptr ? stream->capture : nullptr;
    if (capture == nullptr) return emuErrorIllegalState;
    if (capture->origin != stream) return emuErrorStreamCaptureUnmatched;
    if (capture->mode != emuStreamCaptureModeRelaxed &&
        capture->thread != std::this_thread::get_id())
      return emuErrorStreamCaptureWrongThread;
    const bool joined = IsJoined(*capture->graph, stream->frontier);
    for (emuStream_t member : emulated::Streams()) {
      if (member->capture != capture) continue;
      member->capture = nullptr;
      member->frontier.clear();
    }
    if (!capture->valid) return emuErrorStreamCaptureInvalidated;
    if (!joined) return emuErrorStreamCaptureUnjoined;
    if (IsOutOfMemory()) return emuErrorMemoryAllocation;
    ++emuCensus().graphs;
    *graph = capture->graph.release();
    return emuSuccess;
  });
}

emuError_t emuStreamGetCaptureInfo(
    emuStream_t stream, emuStreamCaptureStatus* status,
    unsigned long long* id,  // NOLINT(google-runtime-int)
    emuGraph_t* graph) {
  return Locked([&] {
    if (Resolve(stream) == nullptr) return emuErrorInvalidResourceHandle;
    const emulated::Capture* capture = Resolve(stream)->capture.get();
    *status = emuStreamCaptureStatusNone;
    if (capture == nullptr) return emuSuccess;
    *status = capture->valid ? emuStreamCaptureStatusActive
                             : emuStreamCaptureStatusInvalidated;
    *graph = capture->graph.get();
    if (id != nullptr) *id = capture->id;
    return emuSuccess;
  });
}

emuError_t emuStreamGetCaptureDependencies(emuStream_t stream,
                                           const emuGraphNode_t** nodes,
                                           std::size_t* count) {
  static thread_local std::vector<emuGraphNode_t> frontier;
  return Locked([&] {
    if (stream == nullptr || !stream->capture) return emuErrorIllegalState;
    if (!stream->capture->valid) return emuErrorStreamCaptureInvalidated;
    frontier.clear();
    for (const std::size_t index : stream->frontier)
      frontier.push_back(HandleOf(*stream->capture->graph, index));
    *nodes = frontier.data();
    *count = frontier.size();
    return emuSuccess;
  });
}

emuError_t emuGraphGetNodes(emuGraph_t graph, emuGraphNode_t* nodes,
                            std::size_t* count) {
  return Locked([&] {
    *count = nodes != nullptr ? std::min(*count, graph->nodes.size())
                              : graph->nodes.size();
    for (std::size_t i = 0; nodes != nullptr && i < *count; ++i)
      nodes[i] = HandleOf(*graph, i);
    return emuSuccess;
  });
}

emuError_t emuGraphDestroy(emuGraph_t graph) {
  return Locked([&] {
    --emuCensus().graphs;
    delete graph;
    return emuSuccess;
  });
}

emuError_t emuGraphInstantiateWithFlags(emuGraphExec_t* exec, emuGraph_t graph,
                                        unsigned /*flags*/) {
  return Locked([&] {
    if (IsOutOfMemory()) return emuErrorMemoryAllocation;
    ++emuCensus().execs;
    ++emuProbe().instantiations;
    emuProbe().nodes = graph->nodes.size();
    emuProbe().roots = std::ranges::count_if(
        graph->nodes,
        [](const EmuGraph::Node& node) { return node.after.empty(); });
    *exec = new EmuGraphExec{CopyOf(*graph), nullptr};
    for (const auto& [index, handle] : graph->handles)
      (*exec)->handles.push_back(handle);
    return emuSuccess;
  });
}

int emuLastNodeCount() { return static_cast<int>(emuProbe().nodes); }

emuError_t emuGraphExecUpdate(emuGraphExec_t exec, emuGraph_t graph,
                              emuGraphExecUpdateResultInfo* /*why*/) {
  return Locked([&] {
    const auto same_place = [](const EmuGraph::Node& a,
                               const EmuGraph::Node& b) {
      return a.kind == b.kind && a.after == b.after;
    };
    if (emuProbe().refuses_updates ||
        !std::ranges::equal(exec->graph->nodes, graph->nodes, same_place))
      return emuErrorGraphExecUpdateFailure;
    if (IsOutOfMemory()) return emuErrorMemoryAllocation;
    ++emuProbe().updates;
    exec->graph = CopyOf(*graph);  // Queued launches keep the old one.
    return emuSuccess;
  });
}

emuError_t emuGraphExecKernelNodeSetParams(
    emuGraphExec_t exec, emuGraphNode_t node,
    const emuKernelNodeParams* parameters) {
  return Locked([&] {
    const auto is_it = [node](const auto& handle) {
      return handle.lock().get() == node;
    };
    std::function<void()> run = emulated::BindKernel(*parameters);
    if (!run || std::ranges::none_of(exec->handles, is_it) ||
        exec->graph->nodes[node->index].kind != emulated::WorkKind::kKernel)
      return emuErrorInvalidValue;
    if (emuProbe().refuses_updates) return emuErrorGraphExecUpdateFailure;
    if (IsOutOfMemory()) return emuErrorMemoryAllocation;
    ++emuProbe().patches;
    const auto patched =
        CopyOf(*exec->graph);  // Queued launches keep the old one.
    patched->nodes[node->index].run = std::move(run);
    exec->graph = patched;
    return emuSuccess;
  });
}

emuError_t emuGraphLaunch(emuGraphExec_t exec, emuStream_t stream) {
  return Locked([&] {
    emuStream_t resolved = Resolve(stream);
    if (resolved != nullptr && resolved->capture)
      return emulated::Invalidate(resolved, emuErrorStreamCaptureUnsupported);
    if (IsOutOfMemory()) return emuErrorMemoryAllocation;
    ++emuProbe().graph_launches;
    const emuError_t error = emulated::Enqueue(
        stream, emulated::WorkKind::kKernel,
        [graph = exec->graph] { RunGraph(*graph); }, exec->last_launch);
    if (error == emuSuccess) exec->last_launch = resolved->last;
    // Other processes wait for it, so it cannot be put off.
    if (std::ranges::count(exec->graph->nodes, emulated::WorkKind::kCollective,
                           &EmuGraph::Node::kind) > 0)
      emulated::Complete(exec->last_launch);
    return error;
  });
}

emuError_t emuGraphExecDestroy(emuGraphExec_t exec) {
  return Locked([&] {
    if (const emuError_t error = emulated::InvalidateOwnCapture()) return error;
    --emuCensus().execs;
    delete exec;
    return emuSuccess;
  });
}

emuError_t emuUserObjectCreate(emuUserObject_t* object, void* pointer,
                               void (*destroy)(void*), unsigned /*references*/,
                               unsigned /*flags*/) {
  return Locked([&] {
    if (IsOutOfMemory()) return emuErrorMemoryAllocation;
    ++emuCensus().user_objects;
    *object = new EmuUserObject{{pointer, [destroy](void* owned) {
                                   --emuCensus().user_objects;
                                   destroy(owned);
                                 }}};
    return emuSuccess;
  });
}

emuError_t emuUserObjectRelease(emuUserObject_t object,
                                unsigned /*references*/) {
  return Locked([&] {
    delete object;
    return emuSuccess;
  });
}

emuError_t emuGraphRetainUserObject(emuGraph_t graph, emuUserObject_t object,
                                    unsigned /*references*/,
                                    unsigned /*flags*/) {
  return Locked([&] {
    if (IsOutOfMemory()) return emuErrorMemoryAllocation;
    graph->retained.push_back(std::move(object->owned));
    delete object;
    return emuSuccess;
  });
}
