#include "eager/ops/convolution.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "eager/ops/checks/common.h"

namespace infini::ops {
namespace {

// So that the product of any two still fits.
constexpr std::int64_t kLargest = std::numeric_limits<std::int32_t>::max();

// `axis` is -2 or -1.
std::size_t ValueAlong(std::ptrdiff_t axis, const char* name,
                       Span<std::int64_t> values, std::int64_t least) {
  const auto fits = [least](std::int64_t value) {
    return value >= least && value <= kLargest;
  };
  if (values.empty() || values.size() > 2 ||
      !std::all_of(values.begin(), values.end(), fits)) {
    ThrowInvalid(name, " is ", values, ", but must be one or two numbers from ",
                 least, " to ", kLargest);
  }
  return static_cast<std::size_t>(axis == -1 ? values.back() : values[0]);
}

// The zeros at both ends together, for a kernel that spans `reach` pixels.
std::size_t PaddingAlong(std::ptrdiff_t axis, const Conv2dArgs& args,
                         std::size_t reach) {
  if (args.padding) return 2 * ValueAlong(axis, "padding", *args.padding, 0);
  if (args.padding_string == "valid") return 0;
  if (args.padding_string != "same") {
    ThrowInvalid("padding is '", *args.padding_string,
                 "', but must be 'valid', 'same' or numbers");
  }
  if (ValueAlong(axis, "stride", args.stride, 1) != 1)
    ThrowInvalid("stride is ", args.stride, ", but padding 'same' needs 1");
  return reach - 1;
}

Window WindowAlong(std::ptrdiff_t axis, const Conv2dArgs& args) {
  const std::size_t pixels = args.input->size(axis);
  const std::size_t taps = args.weight->size(axis);
  if (taps == 0 || taps > kLargest) {
    ThrowInvalid("weight has shape ", args.weight->shape(),
                 ", but a kernel's extents must be from 1 to ", kLargest);
  }
  const std::size_t stride = ValueAlong(axis, "stride", args.stride, 1);
  const std::size_t dilation = ValueAlong(axis, "dilation", args.dilation, 1);
  const std::size_t reach = (taps - 1) * dilation + 1;
  const std::size_t padding = PaddingAlong(axis, args, reach);
  if (reach > pixels + padding) {
    ThrowInvalid("weight spans ", reach, " pixels, but input has shape ",
                 args.input->shape(), ", and only ", pixels + padding,
                 " with its padding");
  }
  return {.pixels = pixels,
          .taps = taps,
          .stride = stride,
          .dilation = dilation,
          .padding = padding / 2,
          .positions = (pixels + padding - reach) / stride + 1};
}

std::size_t GroupsOf(const Conv2dArgs& args) {
  if (args.groups <= 0 || args.weight->size(0) % args.groups != 0) {
    ThrowInvalid("groups is ", args.groups,
                 ", but must be positive and divide the ", args.weight->size(0),
                 " filters of weight");
  }
  const auto groups = static_cast<std::size_t>(args.groups);
  const std::size_t channels = args.input->size(-3);
  if (channels % groups != 0 || channels / groups != args.weight->size(1)) {
    ThrowInvalid("input has ", channels, " channels, but weight has shape ",
                 args.weight->shape(), " and groups is ", groups);
  }
  return groups;
}

}  // namespace

Convolution::Convolution(const Conv2dArgs& args)
    : images(args.input->ndim() == 4 ? args.input->size(0) : 1),
      groups(GroupsOf(args)),
      channels(args.weight->size(1)),
      filters(args.weight->size(0) / groups),
      down(WindowAlong(-2, args)),
      across(WindowAlong(-1, args)) {}

void Check(const Conv2dArgs& args, Results& results) {
  for (const Operand& operand : {args.input, args.weight, args.bias})
    RequireDtype(operand, kNarrowFloats);
  RequireRank(args.input, 3, 4);
  RequireRank(args.weight, 4);
  RequireShape(args.bias, args.weight->shape().first(1));
  const Convolution convolution(args);
  Shape shape(args.input->shape().first(args.input->ndim() - 3));
  shape.push_back(args.weight->size(0));
  shape.push_back(convolution.down.positions);
  shape.push_back(convolution.across.positions);
  results.Require(args.out, shape, args.input->dtype());
}

}  // namespace infini::ops
