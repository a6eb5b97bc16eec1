// Implements vendor_dnn.h: descriptors, engines and plans.
#include "dnn.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <list>

#include "work.h"

struct EmuDnnHandle {
  int device;
  emuStream_t stream;
};

namespace emulated::dnn {
namespace {

// What a cudnnBackendDescriptor_t points to.
using Shared = std::shared_ptr<Descriptor>;

Shared& Of(cudnnBackendDescriptor_t raw) { return *static_cast<Shared*>(raw); }

// In the order of the heuristic, which tempts a caller with the wrong ones.
enum Engine : std::int64_t {
  kNondeterministic,  // It writes nothing.
  kFailsToCompile,
  kTensorCores,
  kPlain,
  kEngines,
};

constexpr std::int64_t kWorkspaceBytes = 512;
// Less than we ask for, so that tests see it decline.
constexpr std::int64_t kMaxHeadSize = 192;
std::atomic<int> executions;

std::size_t SizeOf(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN || type == CUDNN_TYPE_CHAR) return 1;
  const bool is_wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_DOUBLE ||
                       type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE;
  return is_wide ? 8 : 4;
}

// A config or an engine holds its Engine under this name.
constexpr auto kEngineNumber = CUDNN_ATTR_ENGINECFG_ENGINE;

void SetEngine(Descriptor& descriptor, std::int64_t engine) {
  descriptor.values[kEngineNumber].resize(sizeof(engine));
  std::memcpy(descriptor.values[kEngineNumber].data(), &engine, sizeof(engine));
  descriptor.is_final = true;
}

bool HasEngines(const Descriptor& graph) {
  const auto& operations = graph.children.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  return std::ranges::none_of(operations, [](const auto& operation) {
    if (operation->type != CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
      return false;
    const Descriptor& a = operation->Child(CUDNN_ATTR_OPERATION_MATMUL_ADESC);
    return a.Get<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE) ==
               CUDNN_DATA_FLOAT ||
           (!a.Has(CUDNN_ATTR_TENSOR_IS_VIRTUAL) &&
            a.Get(CUDNN_ATTR_TENSOR_DIMENSIONS, 3) > kMaxHeadSize);
  });
}

// Checks that each tensor below `descriptor` has an aligned pointer, and copies
// those that are passed by value, as a launch does.
bool Resolve(const Descriptor& descriptor, const Pointers& given,
             Pointers& pointers, std::list<std::array<std::byte, 4>>& copies) {
  for (const auto& [name, children] : descriptor.children) {
    for (const auto& child : children) {
      if (!Resolve(*child, given, pointers, copies)) return false;
    }
  }
  if (descriptor.type != CUDNN_BACKEND_TENSOR_DESCRIPTOR ||
      descriptor.Has(CUDNN_ATTR_TENSOR_IS_VIRTUAL))
    return true;
  const std::int64_t id = descriptor.Get(CUDNN_ATTR_TENSOR_UNIQUE_ID);
  if (!given.contains(id) || given.at(id) == nullptr) return false;
  if (descriptor.Has(CUDNN_ATTR_TENSOR_IS_BY_VALUE)) {
    pointers[id] = copies.emplace_back().data();
    std::memcpy(pointers[id], given.at(id), 4);
    return true;
  }
  pointers[id] = given.at(id);
  return reinterpret_cast<std::intptr_t>(pointers[id]) %
             descriptor.Get(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) ==
         0;
}

cudnnStatus_t StatusOf(emuError_t error) {
  return error == emuSuccess ? CUDNN_STATUS_SUCCESS
                             : CUDNN_STATUS_EXECUTION_FAILED;
}

}  // namespace
}  // namespace emulated::dnn

namespace dnn = emulated::dnn;

std::size_t emuDnnGetVersion() { return 91900; }

const char* emuDnnGetErrorString(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_BAD_PARAM) return "CUDNN_STATUS_BAD_PARAM";
  return status == CUDNN_STATUS_NOT_SUPPORTED ? "CUDNN_STATUS_NOT_SUPPORTED"
                                              : "CUDNN_STATUS_EXECUTION_FAILED";
}

cudnnStatus_t emuDnnCreate(cudnnHandle_t* handle) {
  *handle = new EmuDnnHandle{emulated::current_device, nullptr};
  return dnn::StatusOf(emulated::Locked(emulated::CheckUnsafeCall));
}

cudnnStatus_t emuDnnSetStream(cudnnHandle_t handle, emuStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t emuDnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                            cudnnBackendDescriptor_t* created) {
  *created = new dnn::Shared(new dnn::Descriptor{type});
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t emuDnnBackendDestroyDescriptor(cudnnBackendDescriptor_t raw) {
  delete &dnn::Of(raw);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t emuDnnBackendSetAttribute(cudnnBackendDescriptor_t raw,
                                        cudnnBackendAttributeName_t name,
                                        cudnnBackendAttributeType_t type,
                                        std::int64_t count,
                                        const void* values) {
  dnn::Descriptor& descriptor = *dnn::Of(raw);
  if (descriptor.is_final) return CUDNN_STATUS_BAD_PARAM;
  if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    const auto* bytes = static_cast<const std::byte*>(values);
    descriptor.values[name].assign(bytes, bytes + count * dnn::SizeOf(type));
    return CUDNN_STATUS_SUCCESS;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    const dnn::Shared& child = dnn::Of(static_cast<void* const*>(values)[i]);
    if (!child->is_final) return CUDNN_STATUS_BAD_PARAM;
    descriptor.children[name].push_back(child);
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t emuDnnBackendFinalize(cudnnBackendDescriptor_t raw) {
  dnn::Descriptor& descriptor = *dnn::Of(raw);
  if (descriptor.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    if (descriptor.Child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)
            .Get(dnn::kEngineNumber) == dnn::kFailsToCompile)
      return CUDNN_STATUS_NOT_SUPPORTED;
    // It loads a module.
    if (emulated::Locked(emulated::CheckUnsafeCall) != emuSuccess)
      return CUDNN_STATUS_EXECUTION_FAILED;
  }
  descriptor.is_final = true;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t emuDnnBackendGetAttribute(cudnnBackendDescriptor_t raw,
                                        cudnnBackendAttributeName_t name,
                                        cudnnBackendAttributeType_t /*type*/,
                                        std::int64_t capacity,
                                        std::int64_t* count, void* values) {
  const dnn::Descriptor& descriptor = *dnn::Of(raw);
  if (!descriptor.is_final || capacity < 1) return CUDNN_STATUS_BAD_PARAM;
  auto* const descriptors = static_cast<cudnnBackendDescriptor_t*>(values);
  *count = 1;
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    const auto& graph =
        descriptor.children.at(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
    if (!dnn::HasEngines(*graph[0])) return CUDNN_STATUS_NOT_SUPPORTED;
    *count = std::min<std::int64_t>(capacity, dnn::kEngines);
    for (std::int64_t i = 0; i < *count; ++i) {
      dnn::Descriptor& config = *dnn::Of(descriptors[i]);
      config.children[CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH] = graph;
      dnn::SetEngine(config, i);
    }
  } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
    dnn::SetEngine(*dnn::Of(*descriptors), descriptor.Get(dnn::kEngineNumber));
  } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    const std::int64_t engine = descriptor.Get(dnn::kEngineNumber);
    *count = engine == dnn::kNondeterministic || engine == dnn::kTensorCores;
    *static_cast<cudnnBackendNumericalNote_t*>(values) =
        engine == dnn::kTensorCores ? CUDNN_NUMERICAL_NOTE_TENSOR_CORE
                                    : CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
  } else if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
    *static_cast<std::int64_t*>(values) = dnn::kWorkspaceBytes;
  } else {
    return CUDNN_STATUS_NOT_SUPPORTED;
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t emuDnnBackendExecute(cudnnHandle_t handle,
                                   cudnnBackendDescriptor_t plan,
                                   cudnnBackendDescriptor_t pointers) {
  const dnn::Descriptor& pack = *dnn::Of(pointers);
  const auto config =
      dnn::Of(plan)->children.at(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)[0];
  dnn::Pointers given;
  for (std::size_t i = 0;
       i < pack.values.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).size() / 8; ++i) {
    given[pack.Get(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, i)] =
        pack.Get<std::byte*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, i);
  }
  auto* const workspace =
      pack.Get<std::byte*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  dnn::Pointers resolved;
  const auto copies = std::make_shared<std::list<std::array<std::byte, 4>>>();
  if (!pack.is_final || handle->device != emulated::current_device ||
      !dnn::Resolve(*config, given, resolved, *copies) ||
      resolved.size() != given.size())
    return CUDNN_STATUS_BAD_PARAM;

  ++dnn::executions;
  return dnn::StatusOf(emulated::Locked([&] {
    emuStream_t stream = emulated::Resolve(handle->stream);
    const bool is_captured = stream != nullptr && stream->capture;
    return emulated::Enqueue(
        handle->stream, emulated::WorkKind::kKernel,
        [config, resolved, copies, workspace, is_captured,
         code = std::weak_ptr(dnn::Of(plan))] {
          if (is_captured && code.expired()) {
            std::fputs("emulated vendor: a graph outlived its plan\n", stderr);
            std::abort();
          }
          std::memset(workspace, 0xff, dnn::kWorkspaceBytes);
          const std::int64_t engine = config->Get(dnn::kEngineNumber);
          if (engine == dnn::kNondeterministic) return;
          dnn::Run(config->Child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH),
                   resolved, engine == dnn::kTensorCores);
        });
  }));
}

int emuDnnExecutions() { return dnn::executions; }
