// What argmax means, for kernels of every family.
#ifndef EAGER_ARGMAX_H_
#define EAGER_ARGMAX_H_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "eager/loop_nest.h"
#include "eager/operators.h"
#include "infini/ops/views.h"

namespace infini::ops {

// Whether `value` displaces the best so far, which came earlier.
template <typename T>
INFINI_HOST_DEVICE bool Beats(T value, T best) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return !std::isnan(best);
  }
  return value > best;
}

struct ArgmaxLoops {
  explicit ArgmaxLoops(const ArgmaxArgs& args) {
    const Tensor& input = *args.input;
    if (args.dim && input.ndim() > 0) {
      const std::size_t axis = ResolveAxis(*args.dim, input.ndim());
      const Tensor out =
          args.keepdim ? *args.out
                       : Unsqueeze(*args.out, static_cast<std::int64_t>(axis));
      row.Append(LoopNest<1>::AxisOf(input.shape(), axis, {&input}));
      rows = LoopNest<2>::Over(input.shape(), {&input, &out}, axis);
    } else {
      row = LoopNest<1>::Over(input.shape(), {&input});
    }
  }

  LoopNest<1> row;   // The reduced axes.
  LoopNest<2> rows;  // The others, in the input and in the result.
};

}  // namespace infini::ops

#endif  // EAGER_ARGMAX_H_
