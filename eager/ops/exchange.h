#ifndef EAGER_OPS_EXCHANGE_H_
#define EAGER_OPS_EXCHANGE_H_

#include <cstddef>

#include "infini/ops/types.h"

namespace infini::ops {

// One collective operation, on contiguous memory.
struct Exchange {
  enum class Kind { kSum, kProduct, kMin, kMax, kGather, kBroadcast };

  bool reduces() const { return kind < Kind::kGather; }

  Kind kind;
  DataType dtype;     // Bytes, unless it reduces.
  std::size_t count;  // From each rank.
  int root = 0;
};

}  // namespace infini::ops

#endif  // EAGER_OPS_EXCHANGE_H_
