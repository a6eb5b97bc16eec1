#ifndef EAGER_OPS_MOVEMENT_H_
#define EAGER_OPS_MOVEMENT_H_

#include <cstddef>
#include <cstdint>

#include "eager/ops/operators.h"
#include "infini/ops/views.h"

namespace infini::ops {

// Calls `visit(part, place)` for each input of a cat and its slice of `out`.
template <typename Visitor>
void ForEachPart(const CatArgs& args, const Visitor& visit) {
  std::int64_t start = 0;
  for (std::size_t i = 0; i < args.tensors.size(); ++i) {
    const Operand part = args.tensors[i];
    if (part->numel() == 0) continue;
    const std::int64_t stop =
        start + static_cast<std::int64_t>(part->size(args.dim));
    visit(part, args.out.As(Slice(*args.out, args.dim, start, stop)));
    start = stop;
  }
}

}  // namespace infini::ops

#endif  // EAGER_OPS_MOVEMENT_H_
