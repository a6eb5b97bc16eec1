#ifndef INFINIOP_OPS_UNARY_OP_API_H_
#define INFINIOP_OPS_UNARY_OP_API_H_

#include "infiniop/operator_descriptor.h"

// Declares the four functions of `y = Upper(x)`. They follow the rules in
// binary_op_api.h.
#define UNARY_OP_API_DECLARE(lower, Upper)                               \
  typedef struct InfiniopDescriptor* infiniop##Upper##Descriptor_t;      \
  __INFINI_C __export infiniStatus_t infiniopCreate##Upper##Descriptor(  \
      infiniopHandle_t handle, infiniop##Upper##Descriptor_t* desc,      \
      infiniopTensorDescriptor_t y, infiniopTensorDescriptor_t x);       \
  __INFINI_C __export infiniStatus_t infiniopGet##Upper##WorkspaceSize(  \
      infiniop##Upper##Descriptor_t desc, size_t* size);                 \
  __INFINI_C __export infiniStatus_t infiniop##Upper(                    \
      infiniop##Upper##Descriptor_t desc, void* workspace,               \
      size_t workspace_size, void* y, const void* x, void* stream);      \
  __INFINI_C __export infiniStatus_t infiniopDestroy##Upper##Descriptor( \
      infiniop##Upper##Descriptor_t desc);

#endif  // INFINIOP_OPS_UNARY_OP_API_H_
