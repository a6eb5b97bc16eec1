// Attributes that hold a number for each spatial axis.
#ifndef EAGER_OPS_CHECKS_SPATIAL_H_
#define EAGER_OPS_CHECKS_SPATIAL_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "eager/ops/checks/common.h"

namespace infini::ops {

// So that the product of any two still fits.
inline constexpr std::size_t kMaxSpatial =
    std::numeric_limits<std::int32_t>::max();

// One of the last `count` axes of a tensor.
struct SpatialAxis {
  std::size_t SizeOf(const Operand& operand) const {
    return operand->shape()[operand->ndim() - count + index];
  }

  // `values` may also be one number for all axes.
  std::size_t ValueOf(const char* name, Span<std::int64_t> values,
                      std::int64_t least) const {
    const auto fits = [least](std::int64_t value) {
      return value >= least && value <= std::int64_t{kMaxSpatial};
    };
    if ((values.size() != 1 && values.size() != count) ||
        !std::all_of(values.begin(), values.end(), fits)) {
      ThrowInvalid(name, " is ", values, ", but must be one number",
                   count == 1   ? ""
                   : count == 2 ? " or two"
                                : " or three",
                   ", from ", least, " to ", kMaxSpatial);
    }
    return static_cast<std::size_t>(values[values.size() == 1 ? 0 : index]);
  }

  // The size of an input that is to be sampled.
  std::size_t PixelsOf(const Operand& input) const {
    if (SizeOf(input) == 0 || SizeOf(input) > kMaxSpatial) {
      ThrowInvalid(input.name(), " has shape ", input->shape(),
                   ", but its spatial extents must be from 1 to ", kMaxSpatial);
    }
    return SizeOf(input);
  }

  std::size_t index;
  std::size_t count;
};

}  // namespace infini::ops

#endif  // EAGER_OPS_CHECKS_SPATIAL_H_
