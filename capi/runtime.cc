// Device memory, streams, threads and processes.
#include "infini/rt/runtime.h"

#include <new>

#include "capi/objects.h"
#include "eager/core/backend.h"
#include "infini/c_runtime.h"
#include "infini/ops/world.h"
#include "infini/rt/threads.h"

namespace infini::ops::capi {
namespace {

namespace runtime = rt::runtime;

// Rejects a device that is not there.
Device DeviceOf(InfiniOpsDeviceType device_type, int32_t index = 0) {
  const Device device(ToDeviceType(device_type), index);
  RequireDevice(device);
  return device;
}

void Require(runtime::Error error) {
  if (error == runtime::kErrorMemoryAllocation) throw std::bad_alloc();
  if (error != runtime::kSuccess)
    ThrowInvalid("the runtime refused the call with error ", error);
}

}  // namespace

extern "C" {

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetDeviceCount(InfiniOpsDeviceType device_type, int32_t* count) {
  return Guard(
      [&] { INFINI_DEREF(count) = DeviceCount(ToDeviceType(device_type)); });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsAllocateMemory(InfiniOpsDeviceType device_type, int32_t device_index,
                        size_t byte_size, void** data) {
  return Guard([&] {
    const rt::ScopedDevice scope(DeviceOf(device_type, device_index));
    Require(runtime::Malloc(&INFINI_DEREF(data), byte_size));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsFreeMemory(
    InfiniOpsDeviceType device_type, int32_t device_index, void* data) {
  return Guard([&] {
    const rt::ScopedDevice scope(DeviceOf(device_type, device_index));
    Require(runtime::Free(data));
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsCopyMemory(InfiniOpsHandle handle, InfiniOpsDeviceType device_type,
                    void* to, const void* from, size_t byte_size) {
  return GuardOn(handle, [&] {
    const rt::ScopedDevice scope(DeviceOf(device_type).type());
    if (byte_size > 0 && (to == nullptr || from == nullptr))
      ThrowInvalid(to == nullptr ? "to" : "from", " is NULL");
    // The runtime tells the direction from the addresses.
    Require(runtime::MemcpyAsync(to, from, byte_size,
                                 runtime::kMemcpyHostToHost,
                                 HandleOf(handle).stream()));
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsFillMemory(InfiniOpsHandle handle, InfiniOpsDeviceType device_type,
                    void* to, uint8_t value, size_t byte_size) {
  return GuardOn(handle, [&] {
    const rt::ScopedDevice scope(DeviceOf(device_type).type());
    if (byte_size > 0 && to == nullptr) ThrowInvalid("to is NULL");
    Require(
        runtime::MemsetAsync(to, value, byte_size, HandleOf(handle).stream()));
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateStream(InfiniOpsDeviceType device_type, int32_t device_index,
                      InfiniOpsStream* stream) {
  return Guard([&] {
    const rt::ScopedDevice scope(DeviceOf(device_type, device_index));
    InfiniOpsStream& result = INFINI_DEREF(stream);
    runtime::Stream created = nullptr;
    Require(runtime::StreamCreate(&created));
    result = static_cast<InfiniOpsStream>(created);
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyStream(
    InfiniOpsDeviceType device_type, InfiniOpsStream stream) {
  return Guard([&] {
    const rt::ScopedDevice scope(DeviceOf(device_type).type());
    Require(runtime::StreamDestroy(stream));
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSynchronize(InfiniOpsHandle handle) {
  return Guard([&] { Synchronize(HandleOf(handle)); });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetNumThreads(int32_t count) {
  return Guard([&] { rt::set_num_threads(count); });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetNumThreads(int32_t* count) {
  return Guard([&] { INFINI_DEREF(count) = rt::num_threads(); });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetWorld(int32_t* rank, int32_t* size,
                                                 int32_t* local_rank) {
  return Guard([&] {
    const World world = GetWorld();
    if (rank != nullptr) *rank = world.rank;
    if (size != nullptr) *size = world.size;
    if (local_rank != nullptr) *local_rank = world.local_rank;
  });
}

}  // extern "C"
}  // namespace infini::ops::capi
