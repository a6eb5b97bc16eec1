#include "eager/ops/resize.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include "eager/ops/checks/common.h"
#include "eager/ops/checks/spatial.h"
#include "eager/ops/volume.h"

namespace infini::ops {
namespace {

struct NamedMode {
  std::string_view name;
  ResizeAxis::Mode mode;
  std::size_t dims;  // 0 for any.
};

constexpr NamedMode kModes[] = {{"nearest", ResizeAxis::kNearest, 0},
                                {"nearest-exact", ResizeAxis::kNearestExact, 0},
                                {"linear", ResizeAxis::kLinear, 1},
                                {"bilinear", ResizeAxis::kLinear, 2},
                                {"trilinear", ResizeAxis::kLinear, 3},
                                {"bicubic", ResizeAxis::kCubic, 2}};

const NamedMode& ModeOf(const ResizeArgs& args) {
  for (const NamedMode& named : kModes) {
    if (named.name == args.mode) return named;
  }
  ThrowInvalid("mode is '", args.mode,
               "', but must be 'nearest', 'nearest-exact', 'linear', "
               "'bilinear', 'trilinear' or 'bicubic'");
}

using NamedScale = std::pair<const char*, std::optional<double>>;

// 1 is the last axis.
NamedScale OwnScale(const ResizeArgs& args, std::size_t from_end) {
  if (from_end == 1) return {"scale_w", args.scale_w};
  if (from_end == 2) return {"scale_h", args.scale_h};
  return {"scale_d", args.scale_d};
}

NamedScale ScaleAlong(SpatialAxis axis, const ResizeArgs& args) {
  NamedScale named = OwnScale(args, axis.count - axis.index);
  if (!named.second) named = {"scale_factor", args.scale_factor};
  const auto& [name, scale] = named;
  if (scale && !(*scale >= 0x1p-31 && *scale <= 0x1p31))
    ThrowInvalid(name, " is ", *scale, ", but must be from 2^-31 to 2^31");
  return named;
}

}  // namespace

ResizeAxis::ResizeAxis(const ResizeArgs& args, std::size_t axis)
    : mode_(ModeOf(args).mode),
      align_corners_(args.align_corners),
      antialias_(args.antialias) {
  const SpatialAxis along{axis, args.input->ndim() - 2};
  const auto [name, scale] = ScaleAlong(along, args);
  pixels_ = static_cast<double>(along.PixelsOf(args.input));
  // C has only an empty list for an absent one.
  if (args.size && !args.size->empty()) {
    positions_ = static_cast<double>(along.ValueOf("size", *args.size, 1));
  } else if (scale) {
    positions_ = std::floor(pixels_ * *scale);
    if (positions_ < 1 || positions_ > kMaxSpatial) {
      ThrowInvalid(name, " is ", *scale, " and input has shape ",
                   args.input->shape(), ", but sizes must be from 1 to ",
                   kMaxSpatial);
    }
  } else {
    ThrowInvalid("size is missing, and axis ", axis + 2, " has no scale");
  }

  if (align_corners_) {
    step_ = positions_ > 1 ? (pixels_ - 1) / (positions_ - 1) : 0;
  } else {
    step_ = scale ? 1 / *scale : pixels_ / positions_;
  }
  taps_ = picks() ? 1 : mode_ == kLinear ? 2 : 4;
  if (antialias_) {
    taps_ = static_cast<std::size_t>(
        std::min(2 * std::ceil(radius()) + 1, pixels_));
  }
}

void Check(const ResizeArgs& args, Results& results) {
  RequireRank(args.input, 3, kVolumeRank);
  const std::size_t dims = args.input->ndim() - 2;
  if (const std::size_t needed = ModeOf(args).dims; needed > 0) {
    RequireDtype(args.input, kNarrowFloats);
    if (dims != needed) {
      ThrowInvalid("input has shape ", args.input->shape(), ", but mode '",
                   args.mode, "' needs rank ", needed + 2);
    }
  } else if (args.align_corners || args.antialias) {
    ThrowInvalid(args.antialias ? "antialias" : "align_corners",
                 " is true, but mode '", args.mode, "' does not interpolate");
  }
  for (std::size_t from_end = dims + 1; from_end <= kSpatialAxes; ++from_end) {
    if (const auto [name, scale] = OwnScale(args, from_end); scale) {
      ThrowInvalid(name, " is given, but input of shape ", args.input->shape(),
                   " has no such axis");
    }
  }
  Shape shape(args.input->shape().first(2));
  for (std::size_t axis = 0; axis < dims; ++axis)
    shape.push_back(ResizeAxis(args, axis).positions());
  results.Require(args.out, shape, args.input->dtype());
}

}  // namespace infini::ops
