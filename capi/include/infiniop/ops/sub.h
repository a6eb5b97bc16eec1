#ifndef INFINIOP_OPS_SUB_H_
#define INFINIOP_OPS_SUB_H_

#include "infiniop/ops/binary_op_api.h"

BINARY_OP_API_DECLARE(sub, Sub)

#endif  // INFINIOP_OPS_SUB_H_
