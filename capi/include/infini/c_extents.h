// Sizes that vary, during a capture, in C.
//
// A size or a number is text in Python's notation: integers, floats, declared
// extents, + - * / // % **, brackets, min(a, b) and max(a, b). A shape is sizes
// with commas between them, such as "batch * seq, 64". A text has at most 4,096
// bytes, and nests at most 64 deep.
//
// Each function that takes a handle needs it to be capturing, and a failure
// invalidates that capture.
#ifndef INFINI_C_EXTENTS_H_
#define INFINI_C_EXTENTS_H_

#include "infini/c_types.h"

INFINI_OPS_BEGIN_C

// `name` is an identifier, and `example` its size in the captured tensors.
// After the capture, infiniOpsNameGraphAxis says which input axes have it. A
// runner refuses a size outside the range; INT64_MAX as `max` sets no limit.
INFINI_OPS_API InfiniOpsStatus infiniOpsDeclareExtent(InfiniOpsHandle handle,
                                                      const char* name,
                                                      int64_t example,
                                                      int64_t min, int64_t max,
                                                      int64_t multiple_of);

// Has a runner refuse the sizes that fail a comparison, such as "seq <= 2 * n".
INFINI_OPS_API InfiniOpsStatus infiniOpsRequireSizes(InfiniOpsHandle handle,
                                                     const char* condition);

// As the functions of <infini/c_tensor.h> without "Symbolic" in their names.
INFINI_OPS_API InfiniOpsStatus infiniOpsCreateTemporarySymbolic(
    InfiniOpsHandle handle, const char* shape, InfiniOpsDataType data_type,
    InfiniOpsDeviceType device_type, int32_t device_index,
    InfiniOpsTensor* temporary);
INFINI_OPS_API InfiniOpsStatus infiniOpsReshapeSymbolic(InfiniOpsHandle handle,
                                                        InfiniOpsTensor tensor,
                                                        const char* shape,
                                                        InfiniOpsTensor* view);
INFINI_OPS_API InfiniOpsStatus
infiniOpsBroadcastToSymbolic(InfiniOpsHandle handle, InfiniOpsTensor tensor,
                             const char* shape, InfiniOpsTensor* view);
// A bound that is NULL is that end of the axis.
INFINI_OPS_API InfiniOpsStatus infiniOpsSliceSymbolic(
    InfiniOpsHandle handle, InfiniOpsTensor tensor, int64_t axis,
    const char* start, const char* stop, int64_t step, InfiniOpsTensor* view);

// Has each call with this config use `number` in the place of the number that
// is passed for `parameter`. For a list of integers, give as many, with commas
// between them. NULL undoes it.
INFINI_OPS_API InfiniOpsStatus infiniOpsSetConfigSymbolicArgument(
    InfiniOpsConfig config, const char* parameter, const char* number);

// Has runners of `graph` use `other` at the sizes that its guards exclude. Both
// take and give the same tensors, and neither has a state.
INFINI_OPS_API InfiniOpsStatus infiniOpsAddGraphCase(InfiniOpsGraph graph,
                                                     InfiniOpsGraph other);

INFINI_OPS_END_C

#endif  // INFINI_C_EXTENTS_H_
