#include "eager/ops/padding.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "eager/ops/checks/common.h"

namespace infini::ops {
namespace {

// So that an extent with both its margins still fits.
constexpr std::int64_t kMaxAmount = std::int64_t{1} << 61;

// The widest margin that a mode which copies can make from `size` elements.
std::size_t WidestMargin(std::string_view mode, std::size_t size) {
  if (size == 0) return 0;
  if (mode == "replicate") return kMaxAmount;
  return mode == "reflect" ? size - 1 : size;
}

}  // namespace

void Check(const PadArgs& args, Results& results) {
  const bool is_constant = args.mode == "constant";
  if (is_constant) {
    RequireFits("value", args.value, args.input->dtype());
  } else if (args.mode != "reflect" && args.mode != "replicate" &&
             args.mode != "circular") {
    ThrowInvalid(
        "mode is '", args.mode,
        "', but must be 'constant', 'reflect', 'replicate' or 'circular'");
  } else if (args.value.ToDouble() != 0) {
    ThrowInvalid("value is ", args.value, ", but mode '", args.mode,
                 "' takes none");
  }
  if (args.pad.size() % 2 != 0 || args.pad.size() > 2 * args.input->ndim()) {
    ThrowInvalid("pad is ", args.pad, ", but must be pairs, for at most the ",
                 args.input->ndim(), " axes of input");
  }
  for (const std::int64_t amount : args.pad) {
    if (amount > kMaxAmount || amount < -kMaxAmount)
      ThrowInvalid("pad is ", args.pad, ", so the result's size overflows");
    if (amount < 0 && !is_constant) {
      ThrowInvalid("pad is ", args.pad, ", but mode '", args.mode,
                   "' cannot crop; slice instead");
    }
  }
  Shape shape(args.input->shape());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Margins margins(args, axis);
    if (margins.cropped > shape[axis]) {
      ThrowInvalid("pad is ", args.pad, ", which crops more than the ",
                   shape[axis], " elements of axis ", axis);
    }
    const std::size_t widest = WidestMargin(args.mode, shape[axis]);
    if (!is_constant && std::max(margins.before, margins.after) > widest) {
      ThrowInvalid("pad is ", args.pad, ", but mode '", args.mode,
                   "' can add at most ", widest, " to each end of axis ", axis,
                   " of shape ", args.input->shape());
    }
    shape[axis] = margins.before + margins.kept + margins.after;
  }
  results.Require(args.out, shape, args.input->dtype());
}

}  // namespace infini::ops
