#ifndef INFINIOP_OPS_ADD_H_
#define INFINIOP_OPS_ADD_H_

#include "infiniop/ops/binary_op_api.h"

BINARY_OP_API_DECLARE(add, Add)

#endif  // INFINIOP_OPS_ADD_H_
