#ifndef INFINIOP_OPS_MUL_H_
#define INFINIOP_OPS_MUL_H_

#include "infiniop/ops/binary_op_api.h"

BINARY_OP_API_DECLARE(mul, Mul)

#endif  // INFINIOP_OPS_MUL_H_
