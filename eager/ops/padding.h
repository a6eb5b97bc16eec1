// pad, as copies and fills. The input goes to the middle of the result. Then
// each axis gets its margins, from what the later axes have made.
#ifndef EAGER_OPS_PADDING_H_
#define EAGER_OPS_PADDING_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "eager/ops/operators.h"
#include "eager/ops/strided.h"

namespace infini::ops {

// What happens to one axis.
struct Margins {
  Margins(const PadArgs& args, std::size_t axis) {
    const std::size_t pair = 2 * (args.input->ndim() - 1 - axis);
    const auto amount = [&](std::size_t i, std::int64_t sign) {
      return i < args.pad.size()
                 ? static_cast<std::size_t>(
                       std::max<std::int64_t>(sign * args.pad[i], 0))
                 : 0;
    };
    before = amount(pair, 1);
    after = amount(pair + 1, 1);
    first = amount(pair, -1);
    cropped = first + amount(pair + 1, -1);
    kept = args.input->shape()[axis] - cropped;
  }

  std::size_t before;
  std::size_t after;
  std::size_t first;    // The first index of the input that is kept.
  std::size_t cropped;  // At both ends together.
  std::size_t kept;
};

// Calls `prepare` with the arguments of each copy or fill.
template <typename Prepare>
void ForEachPadStep(const PadArgs& args, const Prepare& prepare) {
  const std::size_t rank = args.input->ndim();
  // `out` without the margins of its first `axes` axes.
  const auto inner = [&](std::size_t axes) {
    Cut cut(*args.out);
    for (std::size_t axis = 0; axis < axes; ++axis) {
      const Margins margins(args, axis);
      cut.Keep(axis, margins.before, margins.kept);
    }
    return cut;
  };
  Cut input(*args.input);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const Margins margins(args, axis);
    input.Keep(axis, margins.first, margins.kept);
  }
  if (const Tensor kept = input.view(); kept.numel() > 0) {
    prepare(
        CopyArgs{args.input.As(kept), false, args.out.As(inner(rank).view())});
  }

  for (std::size_t axis = rank; axis-- > 0;) {
    const auto write = [&](std::size_t at, std::size_t count, std::size_t from,
                           std::ptrdiff_t step) {
      const Tensor margin = inner(axis).Keep(axis, at, count).view();
      if (margin.numel() == 0) return;
      const Operand to = args.out.As(margin);
      if (args.mode == "constant")
        return prepare(FillArgs{to, Operand(), args.value, to});
      const Tensor source = inner(axis).Keep(axis, from, count, step).view();
      prepare(CopyArgs{args.out.As(source), false, to});
    };
    const Margins margins(args, axis);
    const std::size_t begin = margins.before;
    const std::size_t end = begin + margins.kept;
    if (args.mode == "reflect") {
      write(0, begin, 2 * begin, -1);
      write(end, margins.after, end - 2, -1);
    } else if (args.mode == "circular") {
      write(0, begin, end - begin, 1);
      write(end, margins.after, begin, 1);
    } else {
      write(0, begin, begin, 0);
      write(end, margins.after, end - 1, 0);
    }
  }
}

}  // namespace infini::ops

#endif  // EAGER_OPS_PADDING_H_
