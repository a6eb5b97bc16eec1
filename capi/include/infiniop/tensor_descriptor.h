#ifndef INFINIOP_TENSOR_DESCRIPTOR_H_
#define INFINIOP_TENSOR_DESCRIPTOR_H_

#include "infinicore.h"

typedef struct InfiniopTensorDescriptor* infiniopTensorDescriptor_t;

// Copies a layout, which an operator's descriptor checks later. Strides count
// elements, and NULL means row-major.
__INFINI_C __export infiniStatus_t infiniopCreateTensorDescriptor(
    infiniopTensorDescriptor_t* desc, size_t ndim, const size_t* shape,
    const ptrdiff_t* strides, infiniDtype_t dtype);
__INFINI_C __export infiniStatus_t
infiniopDestroyTensorDescriptor(infiniopTensorDescriptor_t desc);

#endif  // INFINIOP_TENSOR_DESCRIPTOR_H_
