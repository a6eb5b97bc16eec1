#ifndef INFINIOP_OPERATOR_DESCRIPTOR_H_
#define INFINIOP_OPERATOR_DESCRIPTOR_H_

#include "infiniop/handle.h"
#include "infiniop/tensor_descriptor.h"

// Every operator's descriptor. It never changes, so threads may share it.
struct InfiniopDescriptor;

__INFINI_C __export infiniStatus_t infiniopGetDescriptorDeviceType(
    const struct InfiniopDescriptor* desc, infiniDevice_t* device);
__INFINI_C __export infiniStatus_t infiniopGetDescriptorDeviceId(
    const struct InfiniopDescriptor* desc, int* device_id);

#endif  // INFINIOP_OPERATOR_DESCRIPTOR_H_
