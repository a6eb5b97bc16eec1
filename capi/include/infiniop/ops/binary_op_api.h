#ifndef INFINIOP_OPS_BINARY_OP_API_H_
#define INFINIOP_OPS_BINARY_OP_API_H_

#include "infiniop/operator_descriptor.h"

// Declares the four functions of `c = Upper(a, b)`.
//
// Creation checks, in this order: the dtype of `c`; that all shapes are equal;
// that no two elements of `c` coincide; the dtypes of the inputs. An input
// broadcasts only through zero strides. The layouts are copied.
//
// A run goes to `stream`, and is recorded if that is capturing. `c` may share
// memory with an input. The stream, and a workspace of size 0, may be NULL.
#define BINARY_OP_API_DECLARE(lower, Upper)                              \
  typedef struct InfiniopDescriptor* infiniop##Upper##Descriptor_t;      \
  __INFINI_C __export infiniStatus_t infiniopCreate##Upper##Descriptor(  \
      infiniopHandle_t handle, infiniop##Upper##Descriptor_t* desc,      \
      infiniopTensorDescriptor_t c, infiniopTensorDescriptor_t a,        \
      infiniopTensorDescriptor_t b);                                     \
  __INFINI_C __export infiniStatus_t infiniopGet##Upper##WorkspaceSize(  \
      infiniop##Upper##Descriptor_t desc, size_t* size);                 \
  __INFINI_C __export infiniStatus_t infiniop##Upper(                    \
      infiniop##Upper##Descriptor_t desc, void* workspace,               \
      size_t workspace_size, void* c, const void* a, const void* b,      \
      void* stream);                                                     \
  __INFINI_C __export infiniStatus_t infiniopDestroy##Upper##Descriptor( \
      infiniop##Upper##Descriptor_t desc);

#endif  // INFINIOP_OPS_BINARY_OP_API_H_
