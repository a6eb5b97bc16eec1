#include "infini/graph.h"

#include <memory>

#include "capi/objects.h"
#include "infini/c_graph.h"

namespace infini::ops::capi {
namespace {

void RequireCapturing(InfiniOpsHandle handle) {
  if (!INFINI_DEREF(handle).capture) ThrowInvalid("handle is not capturing");
}

}  // namespace

extern "C" {

INFINI_OPS_API InfiniOpsStatus infiniOpsBeginCapture(InfiniOpsHandle handle) {
  return Guard([&] {
    if (INFINI_DEREF(handle).capture)
      ThrowInvalid("handle is already capturing");
    handle->capture.emplace(handle->handle.stream());
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsEndCapture(InfiniOpsHandle handle,
                                                   InfiniOpsGraph* graph) {
  const InfiniOpsStatus status = Guard([&] {
    if (graph != nullptr) *graph = nullptr;
    RequireCapturing(handle);
    InfiniOpsGraph& result = INFINI_DEREF(graph);
    result = new InfiniOpsGraphPrivate{handle->capture->End()};
  });
  if (handle != nullptr) handle->capture.reset();
  return status;
}

INFINI_OPS_API InfiniOpsStatus infiniOpsAbortCapture(InfiniOpsHandle handle) {
  return Guard([&] {
    RequireCapturing(handle);
    handle->capture.reset();
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyGraph(InfiniOpsGraph graph) {
  return Destroy(graph);
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetGraphNodeCount(InfiniOpsGraph graph,
                                                          size_t* count) {
  return Guard([&] {
    INFINI_DEREF(count) = INFINI_DEREF(graph).graph.operators().size();
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsMarkGraphTemporary(InfiniOpsGraph graph, InfiniOpsTensor tensor) {
  return Guard([&] {
    INFINI_DEREF(graph).graph.MarkTemporary(ViewOf("tensor", tensor));
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateGraphOptions(InfiniOpsGraphOptions* options) {
  return Create(options);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyGraphOptions(InfiniOpsGraphOptions options) {
  return Destroy(options);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsSetGraphOptionsOptimize(InfiniOpsGraphOptions options, bool optimize) {
  return Guard(
      [&] { INFINI_DEREF(options).options.graph.optimize = optimize; });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsDisableGraphPass(InfiniOpsGraphOptions options, const char* name) {
  return Guard([&] {
    INFINI_DEREF(options).options.graph.Disable(&INFINI_DEREF(name));
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsInstantiateGraph(InfiniOpsGraph graph, InfiniOpsGraphOptions options,
                          InfiniOpsGraphExec* exec) {
  return Guard([&] {
    InfiniOpsGraphExec& result = INFINI_DEREF(exec);
    result = new InfiniOpsGraphExecPrivate{GraphExec(
        INFINI_DEREF(graph).graph,
        options != nullptr ? options->options.graph : GraphOptions())};
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyGraphExec(InfiniOpsGraphExec exec) {
  return Destroy(exec);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetGraphExecArenaSize(InfiniOpsGraphExec exec, size_t* byte_size) {
  return Guard(
      [&] { INFINI_DEREF(byte_size) = INFINI_DEREF(exec).exec.arena_bytes(); });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsRebindGraphTensor(InfiniOpsGraphExec exec, InfiniOpsTensor recorded,
                           InfiniOpsTensor replacement) {
  return Guard([&] {
    GraphExec& target = INFINI_DEREF(exec).exec;
    const Tensor& key = ViewOf("recorded", recorded);
    const Tensor& view = ViewOf("replacement", replacement);
    if (view.storage() != nullptr) return target.Rebind(key, view);
    // Passes on the byte size: the recorded buffer may be larger than its key.
    const auto extent = std::make_shared<Storage>(
        Storage::Kind::kWritable, replacement->fields.data,
        replacement->fields.byte_size);
    target.Rebind(key, Tensor(extent->base(), view.shape(), view.dtype(),
                              view.device(), view.strides(), extent.get()));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsLaunchGraph(InfiniOpsHandle handle,
                                                    InfiniOpsGraphExec exec) {
  return GuardOn(handle,
                 [&] { INFINI_DEREF(exec).exec.Launch(HandleOf(handle)); });
}

}  // extern "C"
}  // namespace infini::ops::capi
