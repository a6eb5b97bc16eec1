// Saving and loading graphs.
#include <vector>

#include "capi/by_name.h"
#include "infini/c_file.h"
#include "infini/graph_file.h"

struct InfiniOpsSaveOptionsPrivate {
  infini::ops::SaveOptions options;
};

struct InfiniOpsGraphFilePrivate {
  infini::ops::GraphFile file;
};

namespace infini::ops::capi {
namespace {

SaveOptions OptionsOf(InfiniOpsSaveOptions options) {
  return options != nullptr ? options->options : SaveOptions();
}

}  // namespace

extern "C" {

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateSaveOptions(InfiniOpsSaveOptions* options) {
  return Create(options);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroySaveOptions(InfiniOpsSaveOptions options) {
  return Destroy(options);
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetSaveOptionsStateContents(
    InfiniOpsSaveOptions options, bool state_contents) {
  return Guard(
      [&] { INFINI_DEREF(options).options.state_contents = state_contents; });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetRunnerGraph(InfiniOpsRunner runner,
                                                       InfiniOpsGraph* graph) {
  return Guard([&] {
    InfiniOpsGraph& result = INFINI_DEREF(graph);
    result = new InfiniOpsGraphPrivate{INFINI_DEREF(runner).runner.graph()};
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsSaveGraph(InfiniOpsHandle handle, InfiniOpsGraph graph,
                   const char* path, InfiniOpsSaveOptions options) {
  return Guard([&] {
    SaveGraph(HandleOf(handle), INFINI_DEREF(graph).graph, &INFINI_DEREF(path),
              OptionsOf(options));
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsSaveGraphs(InfiniOpsHandle handle, const char* const* names,
                    const InfiniOpsGraph* graphs, size_t count,
                    const char* path, InfiniOpsSaveOptions options) {
  return Guard([&] {
    std::vector<NamedGraph> named;
    for (size_t i = 0; i < count; ++i) {
      // NOLINTNEXTLINE(performance-*): `count` is not yet known to be sound.
      named.push_back({&Deref("a name", (&INFINI_DEREF(names))[i]),
                       Deref("a graph", (&INFINI_DEREF(graphs))[i]).graph});
    }
    SaveGraphs(HandleOf(handle), named, &INFINI_DEREF(path),
               OptionsOf(options));
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsLoadGraph(const char* path, InfiniOpsDeviceType device_type,
                   int32_t device_index, InfiniOpsGraph* graph) {
  return Guard([&] {
    InfiniOpsGraph& result = INFINI_DEREF(graph);
    result = new InfiniOpsGraphPrivate{LoadGraph(
        &INFINI_DEREF(path), {ToDeviceType(device_type), device_index})};
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsLoadGraphFile(const char* path, InfiniOpsDeviceType device_type,
                       int32_t device_index, InfiniOpsGraphFile* file) {
  return Guard([&] {
    InfiniOpsGraphFile& result = INFINI_DEREF(file);
    result = new InfiniOpsGraphFilePrivate{LoadGraphs(
        &INFINI_DEREF(path), {ToDeviceType(device_type), device_index})};
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyGraphFile(InfiniOpsGraphFile file) {
  return Destroy(file);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetGraphFileCount(InfiniOpsGraphFile file, size_t* count) {
  return Guard(
      [&] { INFINI_DEREF(count) = INFINI_DEREF(file).file.graphs.size(); });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetGraphFileName(
    InfiniOpsGraphFile file, size_t index, const char** name) {
  return Guard([&] {
    const std::vector<NamedGraph>& graphs = INFINI_DEREF(file).file.graphs;
    if (index >= graphs.size())
      ThrowInvalid("index is ", index, ", but there are ", graphs.size(),
                   " graphs");
    INFINI_DEREF(name) = graphs[index].name.c_str();
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetGraphFileGraph(
    InfiniOpsGraphFile file, const char* name, InfiniOpsGraph* graph) {
  return Guard([&] {
    InfiniOpsGraph& result = INFINI_DEREF(graph);
    result = new InfiniOpsGraphPrivate{
        INFINI_DEREF(file).file.Find(&INFINI_DEREF(name))};
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetGraphFileSizes(InfiniOpsGraphFile file, size_t* constant_bytes,
                           size_t* plain_bytes, size_t* state_bytes) {
  return Guard([&] {
    const GraphFile& loaded = INFINI_DEREF(file).file;
    size_t& constants = INFINI_DEREF(constant_bytes);
    size_t& plain = INFINI_DEREF(plain_bytes);
    INFINI_DEREF(state_bytes) = loaded.state_bytes;
    constants = loaded.constant_bytes;
    plain = loaded.plain_bytes;
  });
}

}  // extern "C"
}  // namespace infini::ops::capi
