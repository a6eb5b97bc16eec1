// Tensors in C: descriptions of the caller's memory, constants and views.
#ifndef INFINI_C_TENSOR_H_
#define INFINI_C_TENSOR_H_

#include "infini/c_types.h"

INFINI_OPS_BEGIN_C

// A new tensor has no data, no dtype, no device and rank 0. It is checked as a
// whole when it is used. Destroying it never frees the caller's memory.
INFINI_OPS_API InfiniOpsStatus infiniOpsCreateTensor(InfiniOpsTensor* tensor);
INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyTensor(InfiniOpsTensor tensor);

// A constant, or a temporary of a capture, has NULL data. Setting it makes a
// plain tensor.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetTensorData(InfiniOpsTensor tensor,
                                                      void* data);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetTensorData(InfiniOpsTensor tensor,
                                                      void** data);

// How many bytes lie behind the data. The layout must fit within them.
INFINI_OPS_API InfiniOpsStatus
infiniOpsSetTensorByteSize(InfiniOpsTensor tensor, size_t byte_size);
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetTensorByteSize(InfiniOpsTensor tensor, size_t* byte_size);

INFINI_OPS_API InfiniOpsStatus
infiniOpsSetTensorDataType(InfiniOpsTensor tensor, InfiniOpsDataType data_type);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetTensorDataType(
    InfiniOpsTensor tensor, InfiniOpsDataType* data_type);

INFINI_OPS_API InfiniOpsStatus infiniOpsSetTensorDeviceType(
    InfiniOpsTensor tensor, InfiniOpsDeviceType device_type);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetTensorDeviceType(
    InfiniOpsTensor tensor, InfiniOpsDeviceType* device_type);
INFINI_OPS_API InfiniOpsStatus
infiniOpsSetTensorDeviceIndex(InfiniOpsTensor tensor, int32_t index);
INFINI_OPS_API InfiniOpsStatus
infiniOpsGetTensorDeviceIndex(InfiniOpsTensor tensor, int32_t* index);

// Copies the extents, and clears the strides. The getter points into that copy,
// or gives NULL at rank 0.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetTensorShape(InfiniOpsTensor tensor,
                                                       int32_t rank,
                                                       const int64_t* shape);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetTensorShape(InfiniOpsTensor tensor,
                                                       int32_t* rank,
                                                       const int64_t** shape);

// Strides count elements and are not negative. Without them the layout is
// row-major, and the getter gives NULL.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetTensorStride(InfiniOpsTensor tensor,
                                                        const int64_t* stride);
INFINI_OPS_API InfiniOpsStatus
infiniOpsClearTensorStride(InfiniOpsTensor tensor);
INFINI_OPS_API InfiniOpsStatus infiniOpsGetTensorStride(InfiniOpsTensor tensor,
                                                        const int64_t** stride);

// An immutable copy of `source`, made at once even during a capture, and packed
// if it is a float matrix. Graphs and views keep it alive.
INFINI_OPS_API InfiniOpsStatus infiniOpsCreateConstant(
    InfiniOpsHandle handle, InfiniOpsTensor source, InfiniOpsTensor* constant);

// A row-major tensor with memory of its own. If `handle` is capturing, that is
// a part of the graph's arena, and only calls of that capture can use it.
INFINI_OPS_API InfiniOpsStatus infiniOpsCreateTemporary(
    InfiniOpsHandle handle, int32_t rank, const int64_t* shape,
    InfiniOpsDataType data_type, InfiniOpsDeviceType device_type,
    int32_t device_index, InfiniOpsTensor* temporary);

// Each of these makes a new tensor on the same memory, to be destroyed like any
// other. A negative axis counts from the end. A failure invalidates a capture
// on `handle`, as an operator's does.
//
// One extent may be -1. Fails if the strides allow no such view.
INFINI_OPS_API InfiniOpsStatus infiniOpsReshape(InfiniOpsHandle handle,
                                                InfiniOpsTensor tensor,
                                                int32_t rank,
                                                const int64_t* shape,
                                                InfiniOpsTensor* view);
INFINI_OPS_API InfiniOpsStatus infiniOpsTranspose(InfiniOpsHandle handle,
                                                  InfiniOpsTensor tensor,
                                                  int64_t axis,
                                                  int64_t other_axis,
                                                  InfiniOpsTensor* view);
// Python's `start:stop:step`, for a positive step.
INFINI_OPS_API InfiniOpsStatus infiniOpsSlice(InfiniOpsHandle handle,
                                              InfiniOpsTensor tensor,
                                              int64_t axis, int64_t start,
                                              int64_t stop, int64_t step,
                                              InfiniOpsTensor* view);
INFINI_OPS_API InfiniOpsStatus infiniOpsBroadcastTo(InfiniOpsHandle handle,
                                                    InfiniOpsTensor tensor,
                                                    int32_t rank,
                                                    const int64_t* shape,
                                                    InfiniOpsTensor* view);

INFINI_OPS_END_C

#endif  // INFINI_C_TENSOR_H_
