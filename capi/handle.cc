// Handles and configs.
#include "capi/objects.h"
#include "infini/c_runtime.h"

namespace infini::ops::capi {
extern "C" {

INFINI_OPS_API InfiniOpsStatus infiniOpsCreateHandle(InfiniOpsHandle* handle) {
  return Create(handle);
}

INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyHandle(InfiniOpsHandle handle) {
  return Destroy(handle);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsSetHandleStream(InfiniOpsHandle handle, InfiniOpsStream stream) {
  return Guard([&] {
    if (INFINI_DEREF(handle).capture)
      ThrowInvalid("handle is capturing, so its stream cannot change");
    handle->handle.set_stream(stream);
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetHandleStream(InfiniOpsHandle handle, InfiniOpsStream* stream) {
  return Guard([&] {
    INFINI_DEREF(stream) =
        static_cast<InfiniOpsStream>(INFINI_DEREF(handle).handle.stream());
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetHandleWorkspace(
    InfiniOpsHandle handle, void* workspace, size_t byte_size) {
  return Guard([&] {
    Handle& own = INFINI_DEREF(handle).handle;
    if (workspace == nullptr && byte_size > 0)
      ThrowInvalid("workspace is NULL, but its size is ", byte_size);
    own.set_workspace(workspace);
    own.set_workspace_size_in_bytes(byte_size);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetHandleWorkspace(
    InfiniOpsHandle handle, void** workspace, size_t* byte_size) {
  return Guard([&] {
    const Handle& own = INFINI_DEREF(handle).handle;
    size_t& size = INFINI_DEREF(byte_size);
    INFINI_DEREF(workspace) = own.workspace();
    size = own.workspace_size_in_bytes();
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsCreateConfig(InfiniOpsConfig* config) {
  return Create(config);
}

INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyConfig(InfiniOpsConfig config) {
  return Destroy(config);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsSetConfigImplementationIndex(InfiniOpsConfig config, size_t index) {
  return Guard(
      [&] { INFINI_DEREF(config).config.set_implementation_index(index); });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetConfigImplementationIndex(InfiniOpsConfig config, size_t* index) {
  return Guard([&] {
    INFINI_DEREF(index) = INFINI_DEREF(config).config.implementation_index();
  });
}

}  // extern "C"
}  // namespace infini::ops::capi
