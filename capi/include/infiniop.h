// The descriptor API, for C11 and C++17: describe an operator's tensors once,
// then run it on any buffers. Every function returns a status, gives
// NULL_POINTER for a NULL object or result, and destroys NULL successfully.
#ifndef INFINIOP_H_
#define INFINIOP_H_

#include "infiniop/handle.h"
#include "infiniop/operator_descriptor.h"
#include "infiniop/ops/add.h"
#include "infiniop/ops/binary_ops_api.h"
#include "infiniop/ops/mul.h"
#include "infiniop/ops/sub.h"
#include "infiniop/ops/unary_ops_api.h"
#include "infiniop/tensor_descriptor.h"

#endif  // INFINIOP_H_
