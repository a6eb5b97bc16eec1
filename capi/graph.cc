#include "infini/graph.h"

#include <memory>

#include "capi/objects.h"
#include "infini/c_graph.h"

namespace infini::ops::capi {
namespace {

void RequireCapturing(InfiniOpsHandle handle) {
  if (!INFINI_DEREF(handle).capture) Refuse("handle is not capturing");
}

}  // namespace

extern "C" {

InfiniOpsStatus infiniOpsBeginCapture(InfiniOpsHandle handle) {
  return Guard([&] {
    if (INFINI_DEREF(handle).capture) Refuse("handle is already capturing");
    handle->capture.emplace(handle->handle.stream());
  });
}

InfiniOpsStatus infiniOpsEndCapture(InfiniOpsHandle handle,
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

InfiniOpsStatus infiniOpsAbortCapture(InfiniOpsHandle handle) {
  return Guard([&] {
    RequireCapturing(handle);
    handle->capture.reset();
  });
}

InfiniOpsStatus infiniOpsDestroyGraph(InfiniOpsGraph graph) {
  return Destroy(graph);
}

InfiniOpsStatus infiniOpsGetGraphNodeCount(InfiniOpsGraph graph,
                                           size_t* count) {
  return Guard([&] {
    INFINI_DEREF(count) = INFINI_DEREF(graph).graph.operators().size();
  });
}

InfiniOpsStatus infiniOpsMarkGraphTemporary(InfiniOpsGraph graph,
                                            InfiniOpsTensor tensor) {
  return Guard([&] {
    INFINI_DEREF(graph).graph.MarkTemporary(ViewOf("tensor", tensor));
  });
}

InfiniOpsStatus infiniOpsCreateGraphOptions(InfiniOpsGraphOptions* options) {
  return Create(options);
}

InfiniOpsStatus infiniOpsDestroyGraphOptions(InfiniOpsGraphOptions options) {
  return Destroy(options);
}

InfiniOpsStatus infiniOpsSetGraphOptionsOptimize(InfiniOpsGraphOptions options,
                                                 bool optimize) {
  return Guard([&] { INFINI_DEREF(options).options.optimize = optimize; });
}

InfiniOpsStatus infiniOpsInstantiateGraph(InfiniOpsGraph graph,
                                          InfiniOpsGraphOptions options,
                                          InfiniOpsGraphExec* exec) {
  return Guard([&] {
    InfiniOpsGraphExec& result = INFINI_DEREF(exec);
    result = new InfiniOpsGraphExecPrivate{
        GraphExec(INFINI_DEREF(graph).graph,
                  options != nullptr ? options->options : GraphOptions())};
  });
}

InfiniOpsStatus infiniOpsDestroyGraphExec(InfiniOpsGraphExec exec) {
  return Destroy(exec);
}

InfiniOpsStatus infiniOpsGetGraphExecArenaSize(InfiniOpsGraphExec exec,
                                               size_t* byte_size) {
  return Guard(
      [&] { INFINI_DEREF(byte_size) = INFINI_DEREF(exec).exec.arena_bytes(); });
}

InfiniOpsStatus infiniOpsRebindGraphTensor(InfiniOpsGraphExec exec,
                                           InfiniOpsTensor recorded,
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

InfiniOpsStatus infiniOpsLaunchGraph(InfiniOpsHandle handle,
                                     InfiniOpsGraphExec exec) {
  return GuardOn(handle,
                 [&] { INFINI_DEREF(exec).exec.Launch(HandleOf(handle)); });
}

}  // extern "C"
}  // namespace infini::ops::capi
