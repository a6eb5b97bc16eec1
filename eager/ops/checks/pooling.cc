#include "eager/ops/pooling.h"

#include <algorithm>
#include <cstddef>

#include "eager/ops/checks/common.h"
#include "eager/ops/checks/spatial.h"

namespace infini::ops {
namespace {

PoolingAxis WindowsAlong(SpatialAxis along, const PoolingProblem& call) {
  PoolingAxis axis{.pixels = Signed(along.PixelsOf(call.input))};
  if (call.output_size) {
    axis.positions = Signed(along.ValueOf("output_size", *call.output_size, 0));
    axis.taps = PoolingAxis::kAdaptive;
    return axis;
  }
  axis.taps = Signed(along.ValueOf("kernel_size", call.kernel_size, 1));
  axis.stride = Signed(along.ValueOf("stride", call.stride, 1));
  axis.padding = Signed(along.ValueOf("padding", call.padding, 0));
  if (call.dilation)
    axis.dilation = Signed(along.ValueOf("dilation", *call.dilation, 1));
  if (axis.padding > axis.taps / 2) {
    ThrowInvalid("padding is ", call.padding,
                 ", but must be at most half of kernel_size ",
                 call.kernel_size);
  }
  // The last window may start here at the latest, counted from the first.
  const std::ptrdiff_t reach = (axis.taps - 1) * axis.dilation + 1;
  const std::ptrdiff_t overhang = call.ceil_mode ? axis.stride - 1 : 0;
  const std::ptrdiff_t last =
      axis.pixels +
      std::min(2 * axis.padding + overhang - reach, axis.padding - 1);
  if (last < 0) {
    ThrowInvalid("kernel_size spans ", reach, " pixels, but input has shape ",
                 call.input->shape(), ", and only ",
                 axis.pixels + 2 * axis.padding, " with its padding");
  }
  axis.positions = last / axis.stride + 1;
  return axis;
}

}  // namespace

std::array<PoolingAxis, kSpatialAxes> PoolingAxesOf(
    const PoolingProblem& call) {
  std::array<PoolingAxis, kSpatialAxes> axes;
  for (std::size_t i = 0; i < call.dims; ++i)
    axes[kSpatialAxes - call.dims + i] = WindowsAlong({i, call.dims}, call);
  return axes;
}

void Check(const PoolingProblem& call, Results& results) {
  RequireDtype(call.input, kNarrowFloats);
  RequireRank(call.input, call.dims + 1, call.dims + 2);
  if (call.divisor == 0) ThrowInvalid("divisor_override is 0");
  if (call.indices && !call.gives_indices)
    ThrowInvalid("indices is given, but return_indices is false");
  const auto axes = PoolingAxesOf(call);
  Shape shape(call.input->shape().first(call.input->ndim() - call.dims));
  for (std::size_t i = kSpatialAxes - call.dims; i < kSpatialAxes; ++i)
    shape.push_back(static_cast<std::size_t>(axes[i].positions));
  results.Require(call.out, shape, call.input->dtype());
  if (call.gives_indices)
    results.Require(call.indices, shape, DataType::kInt64);
}

}  // namespace infini::ops
