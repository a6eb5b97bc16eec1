// Errors, handles, configs, device memory, streams, threads and processes in C.
#ifndef INFINI_C_RUNTIME_H_
#define INFINI_C_RUNTIME_H_

#include "infini/c_types.h"

INFINI_OPS_BEGIN_C

// Copies the calling thread's last message, which any other successful call
// clears. `required_size`, if not NULL, receives its length plus one. Gives
// INVALID_ARGUMENT, and copies nothing, if there is a message that does not
// fit.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetLastError(char* buffer,
                                                     size_t capacity,
                                                     size_t* required_size);

// Destroying a handle drops its open capture.
INFINI_OPS_API InfiniOpsStatus infiniOpsCreateHandle(InfiniOpsHandle* handle);
INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyHandle(InfiniOpsHandle handle);
INFINI_OPS_API InfiniOpsStatus infiniOpsSetHandleStream(InfiniOpsHandle handle,
                                                        InfiniOpsStream stream);
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetHandleStream(InfiniOpsHandle handle, InfiniOpsStream* stream);

// Optional. An eager call that needs scratch memory takes it from here if this
// is large enough and aligned to 64 bytes, and allocates it otherwise.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetHandleWorkspace(
    InfiniOpsHandle handle, void* workspace, size_t byte_size);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetHandleWorkspace(
    InfiniOpsHandle handle, void** workspace, size_t* byte_size);

INFINI_OPS_API InfiniOpsStatus infiniOpsCreateConfig(InfiniOpsConfig* config);
INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyConfig(InfiniOpsConfig config);
INFINI_OPS_API InfiniOpsStatus
infiniOpsSetConfigImplementationIndex(InfiniOpsConfig config, size_t index);
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetConfigImplementationIndex(InfiniOpsConfig config, size_t* index);

// The count is 0 for a back end that is not built.
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetDeviceCount(InfiniOpsDeviceType device_type, int32_t* count);

INFINI_OPS_API InfiniOpsStatus
infiniOpsAllocateMemory(InfiniOpsDeviceType device_type, int32_t device_index,
                        size_t byte_size, void** data);
INFINI_OPS_API InfiniOpsStatus infiniOpsFreeMemory(
    InfiniOpsDeviceType device_type, int32_t device_index, void* data);

// Both go to the handle's stream, and are recorded if that is capturing. A copy
// may be between the host and a device of `device_type`, either way.
INFINI_OPS_API InfiniOpsStatus
infiniOpsCopyMemory(InfiniOpsHandle handle, InfiniOpsDeviceType device_type,
                    void* to, const void* from, size_t byte_size);
INFINI_OPS_API InfiniOpsStatus
infiniOpsFillMemory(InfiniOpsHandle handle, InfiniOpsDeviceType device_type,
                    void* to, uint8_t value, size_t byte_size);

INFINI_OPS_API InfiniOpsStatus
infiniOpsCreateStream(InfiniOpsDeviceType device_type, int32_t device_index,
                      InfiniOpsStream* stream);
INFINI_OPS_API InfiniOpsStatus
infiniOpsDestroyStream(InfiniOpsDeviceType device_type, InfiniOpsStream stream);

// Waits for the handle's stream. An error while it is capturing.
INFINI_OPS_API InfiniOpsStatus infiniOpsSynchronize(InfiniOpsHandle handle);

// How many CPU threads may work on one call, from 1 to 1024. Results never
// depend on it.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetNumThreads(int32_t count);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetNumThreads(int32_t* count);

// This process's rank among those that `mpirun` started; without it, rank 0 of
// 1. The first call waits for them all. `local_rank` counts those on this
// machine. Any pointer may be NULL.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetWorld(int32_t* rank, int32_t* size,
                                                 int32_t* local_rank);

INFINI_OPS_END_C

#endif  // INFINI_C_RUNTIME_H_
