// What the opaque C handles point to.
#ifndef CAPI_OBJECTS_H_
#define CAPI_OBJECTS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capi/guard.h"
#include "eager/dispatch/call_recorder.h"
#include "infini/c_types.h"
#include "infini/graph.h"
#include "infini/runner.h"

namespace infini::ops::capi {

// A tensor as its setters left it, complete or not.
struct TensorFields {
  void* data = nullptr;
  std::size_t byte_size = 0;
  InfiniOpsDataType data_type = INFINI_OPS_DATA_TYPE_INVALID;
  InfiniOpsDeviceType device_type = INFINI_OPS_DEVICE_TYPE_INVALID;
  std::int32_t device_index = 0;
  SmallVector<std::int64_t> shape;
  SmallVector<std::int64_t> strides;       // Empty for row-major.
  std::shared_ptr<const Storage> storage;  // Of a constant or a temporary.
};

// Both throw for INVALID and for values outside the enum.
DataType ToDataType(const char* name, InfiniOpsDataType data_type);
Device::Type ToDeviceType(InfiniOpsDeviceType device_type);
InfiniOpsDataType FromDataType(DataType dtype);
InfiniOpsDeviceType FromDeviceType(Device::Type type);

}  // namespace infini::ops::capi

struct InfiniOpsTensorPrivate {
  infini::ops::capi::TensorFields fields;
  // Set while the fields are valid. Setters keep it so, to spare the calls.
  std::optional<infini::ops::Tensor> view;
};

struct InfiniOpsHandlePrivate {
  infini::ops::Handle handle;
  std::optional<infini::ops::Capture> capture;
};

struct InfiniOpsConfigPrivate {
  infini::ops::Config config;
  std::map<std::string, std::string> symbolic;  // Expressions, by parameter.
};

struct InfiniOpsGraphPrivate {
  infini::ops::Graph graph;
};

struct InfiniOpsGraphOptionsPrivate {
  // An exec takes only `options.graph`.
  infini::ops::RunnerOptions options;
};

struct InfiniOpsGraphExecPrivate {
  infini::ops::GraphExec exec;
};

struct InfiniOpsGraphProfilePrivate {
  infini::ops::GraphProfile profile;
};

namespace infini::ops::capi {

// Throws the reason why `tensor` has no view, prefixed with `name`.
[[noreturn]] void ThrowBadTensor(const char* name, InfiniOpsTensor tensor);

inline const Tensor& ViewOf(const char* name, InfiniOpsTensor tensor) {
  if (tensor == nullptr || !tensor->view) ThrowBadTensor(name, tensor);
  return *tensor->view;
}

// Rejects a negative count, and values below `lowest`.
SmallVector<std::int64_t> CopyList(const char* name, std::int64_t count,
                                   const std::int64_t* values,
                                   std::int64_t lowest = 0);

// For the caller to destroy. It keeps the view's storage alive.
InfiniOpsTensor NewTensor(const Tensor& view, std::size_t byte_size);
InfiniOpsTensor NewViewOf(InfiniOpsTensor base, const Tensor& view);

// The body of a function that returns text.
void CopyOut(const std::string& text, char* buffer, size_t capacity,
             size_t* required_size);

inline const Handle& HandleOf(InfiniOpsHandle handle) {
  static constexpr Handle kDefault;
  if (handle == nullptr) return kDefault;
  return handle->capture ? handle->capture->handle() : handle->handle;
}

inline Config ConfigOf(InfiniOpsConfig config) {
  return config != nullptr ? config->config : Config();
}

// As Guard, but a failure also invalidates a capture on `handle`.
template <typename Work>
InfiniOpsStatus GuardOn(InfiniOpsHandle handle, const Work& work) noexcept {
  return Guard([&] { InvalidateOnThrow(HandleOf(handle), work); });
}

// The body of most Create and Destroy functions.
template <typename Object>
InfiniOpsStatus Create(Object** result) {
  return Guard([&] {
    Object*& object = INFINI_DEREF(result);
    object = new Object;
  });
}

template <typename Object>
InfiniOpsStatus Destroy(Object* object) {
  return Guard([&] { delete object; });
}

}  // namespace infini::ops::capi

#endif  // CAPI_OBJECTS_H_
