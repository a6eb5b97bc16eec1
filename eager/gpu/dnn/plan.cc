#include "eager/gpu/dnn/plan.h"

#include <algorithm>
#include <array>
#include <utility>

namespace infini::ops::gpu::dnn {
namespace {

constexpr std::size_t kMaxConfigs = 32;
constexpr std::int64_t kMaxWorkspace = std::int64_t{256} << 20;

// The engines that a heuristic proposes, with their settings, best first.
std::vector<Descriptor> ConfigsFor(const Descriptor& operations,
                                   cudnnBackendHeurMode_t mode,
                                   const Target& target) {
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.Set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, operations)
      .Set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
  if (const auto* properties = std::get_if<Descriptor>(&target))
    heuristic.Set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *properties);
  std::vector<Descriptor> configs;
  std::array<cudnnBackendDescriptor_t, kMaxConfigs> raw{};
  for (cudnnBackendDescriptor_t& each : raw)
    each = configs.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).raw();
  try {
    const std::size_t count = heuristic.Finalize().Get(
        CUDNN_ATTR_ENGINEHEUR_RESULTS, raw.data(), raw.size());
    configs.erase(configs.begin() + static_cast<std::ptrdiff_t>(count),
                  configs.end());
  } catch (const Error&) {
    configs.clear();  // The other heuristic may know the graph.
  }
  return configs;
}

// Whether it sums the operands' own products in float32, in a fixed order.
// FFTs and Winograd transforms also spread a NaN to results that lack it.
bool KeepsPromises(const Descriptor& config, bool is_float32) {
  const Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendDescriptor_t raw = engine.raw();
  config.Get(CUDNN_ATTR_ENGINECFG_ENGINE, &raw, 1);
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT>
      notes{};
  const std::size_t count =
      engine.Get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, notes.data(), notes.size());
  return std::all_of(notes.begin(), notes.begin() + count, [&](auto note) {
    return note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !is_float32);
  });
}

}  // namespace

Plan::Plan(const DnnProblem& problem, int choice, const Target& target)
    : graph_(GraphOf(problem)) {
  Descriptor operations(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  operations.Set(CUDNN_ATTR_OPERATIONGRAPH_OPS, graph_.operations);
  if (const auto* handle = std::get_if<cudnnHandle_t>(&target))
    operations.Set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, *handle);
  graph_.owned.push_back(operations.Finalize());
  for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& config : ConfigsFor(operations, mode, target)) {
      if (TryBuild(config, target) && choice-- == 0) return;
    }
    if (plan_) return;
  }
  throw Error("no engine takes the call and keeps its accuracy");
}

// A heuristic may propose an engine that then declines, or fails to compile.
bool Plan::TryBuild(const Descriptor& config, const Target& target) try {
  if (!KeepsPromises(config, graph_.is_float32)) return false;
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.Set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
  if (const auto* handle = std::get_if<cudnnHandle_t>(&target)) {
    plan.Set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, *handle);
  } else {
    plan.Set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP,
             std::get<Descriptor>(target));
  }
  std::int64_t bytes = 0;
  plan.Finalize().Get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, &bytes, 1);
  if (bytes > kMaxWorkspace) return false;
  graph_.owned.push_back(config);
  plan_ = std::move(plan);
  workspace_bytes_ = static_cast<std::size_t>(bytes);
  return true;
} catch (const Error&) {
  return false;
}

Descriptor Plan::Bind(std::byte* const* pointers, std::byte* workspace) const {
  std::vector<std::int64_t> ids;
  std::vector<std::byte*> data;
  for (const std::int64_t id : graph_.arguments) {
    ids.push_back(id);
    data.push_back(pointers[id]);
  }
  for (const Graph::Constant& constant : graph_.constants) {
    ids.push_back(constant.id);
    data.push_back(reinterpret_cast<std::byte*>(
        const_cast<std::uint32_t*>(&constant.bits)));
  }
  return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .Set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .Set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, data)
      .Set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace)
      .Finalize();
}

}  // namespace infini::ops::gpu::dnn
