// What resize means, for its check and for kernels of every back end. It goes
// one axis at a time, from the last. A first step lists the pixels that each
// position reads, and a second gathers or weighs them.
#ifndef EAGER_OPS_RESIZE_H_
#define EAGER_OPS_RESIZE_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "eager/core/loop_nest.h"
#include "eager/ops/operators.h"
#include "eager/ops/strided.h"

namespace infini::ops {

// One term of a result. A negative pixel ends the list early.
struct ResizeTap {
  std::int32_t pixel;
  float weight;
};

class ResizeAxis {
 public:
  enum Mode { kNearest, kNearestExact, kLinear, kCubic };

  // `axis` counts the spatial ones. Rejects attributes that do not suit it.
  ResizeAxis(const ResizeArgs& args, std::size_t axis);

  INFINI_HOST_DEVICE std::size_t positions() const {
    return static_cast<std::size_t>(positions_);
  }
  // At most, for one position.
  INFINI_HOST_DEVICE std::size_t taps() const { return taps_; }
  INFINI_HOST_DEVICE bool picks() const { return mode_ <= kNearestExact; }
  // As in PyTorch, linear and widened filters ignore a scale that keeps the
  // size.
  bool is_identity() const {
    return pixels_ == positions_ &&
           (step_ == 1 || mode_ == kLinear || antialias_);
  }

  INFINI_HOST_DEVICE void ListTaps(std::size_t position,
                                   ResizeTap* taps) const {
    const auto at = static_cast<double>(position);
    if (picks()) {
      taps[0] = {NearestPixel(at), 1};
    } else if (antialias_) {
      ListWidenedTaps(at, taps);
    } else {
      ListPlainTaps(at, taps);
    }
  }

 private:
  INFINI_HOST_DEVICE std::int32_t Clamp(double pixel) const {
    return static_cast<std::int32_t>(std::clamp(pixel, 0.0, pixels_ - 1));
  }

  // In float32 where that holds the positions, since PyTorch's rounding decides
  // between neighbours.
  INFINI_HOST_DEVICE std::int32_t NearestPixel(double at) const {
    if (mode_ == kNearestExact) at += 0.5;
    if (std::max(pixels_, positions_) > 0x1p23) return Clamp(at * step_);
    return Clamp(static_cast<float>(at) * static_cast<float>(step_));
  }

  // Cubic filters are Keys's, with PyTorch's two choices of the slope at 1.
  INFINI_HOST_DEVICE double Filter(double distance) const {
    const double x = std::fabs(distance);
    if (mode_ == kLinear) return std::max(1 - x, 0.0);
    const double a = antialias_ ? -0.5 : -0.75;
    if (x < 1) return (x - 1) * ((a + 2) * x * x - x - 1);
    return x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
  }

  // Taps past an edge repeat it.
  INFINI_HOST_DEVICE void ListPlainTaps(double at, ResizeTap* taps) const {
    double source = align_corners_ ? at * step_ : (at + 0.5) * step_ - 0.5;
    source =
        std::min(mode_ == kLinear ? std::max(source, 0.0) : source, pixels_);
    double pixel = std::floor(source) - (mode_ == kCubic ? 1 : 0);
    for (std::size_t i = 0; i < taps_; ++i, ++pixel)
      taps[i] = {Clamp(pixel), static_cast<float>(Filter(pixel - source))};
  }

  // Taps past an edge are left out, and the others sum to 1.
  INFINI_HOST_DEVICE void ListWidenedTaps(double at, ResizeTap* taps) const {
    const double center = (at + 0.5) * step_;
    const double first = std::max(std::floor(center - radius() + 0.5), 0.0);
    const double end = std::min(std::floor(center + radius() + 0.5), pixels_);
    const auto count = static_cast<std::size_t>(
        std::clamp(end - first, 0.0, static_cast<double>(taps_)));
    const auto weight = [&](std::size_t i) {
      return Filter((first + static_cast<double>(i) + 0.5 - center) /
                    std::max(step_, 1.0));
    };
    double total = 0;
    for (std::size_t i = 0; i < count; ++i) total += weight(i);
    for (std::size_t i = 0; i < count; ++i) {
      taps[i] = {Clamp(first + static_cast<double>(i)),
                 static_cast<float>(total != 0 ? weight(i) / total : 0)};
    }
    if (count < taps_) taps[count] = {-1, 0};
  }

  // Of a widened filter, in pixels.
  INFINI_HOST_DEVICE double radius() const {
    return (mode_ == kCubic ? 2 : 1) * std::max(step_, 1.0);
  }

  Mode mode_;
  bool align_corners_;
  bool antialias_;
  double pixels_;
  double positions_;
  double step_;  // In pixels, from one position to the next.
  std::size_t taps_;
};

// The step that fills a table, with a row for each position.
struct TapListing {
  INFINI_HOST_DEVICE void operator()(Frame frame, std::size_t position) const {
    axis.ListTaps(position, reinterpret_cast<ResizeTap*>(frame[table]) +
                                position * axis.taps());
  }

  ResizeAxis axis;
  Address table;
};

// The step that weighs pixels of `from` along one axis.
struct TapSums {
  TapSums(const TapListing& listing, std::size_t along, const Operand& source,
          const Operand& target)
      : taps(listing.axis.taps()),
        pixel_stride(ByteStride(*source, Signed(along))),
        to(target.address()),
        from(source.address()),
        table(listing.table),
        to_dtype(target->dtype()),
        from_dtype(source->dtype()) {
    for (std::size_t axis = 0; axis < target->ndim(); ++axis) {
      auto loop = LoopNest<3>::AxisOf(target->shape(), axis,
                                      {&*target, &*source, nullptr});
      if (axis == along) {
        loop.strides[1] = 0;
        loop.strides[2] = Signed(taps * sizeof(ResizeTap));
      }
      nest.Append(loop);
    }
  }

  // One result. `load` reads a pixel as a float.
  template <typename Load>
  INFINI_HOST_DEVICE float Sum(const std::byte* pixels, const std::byte* row,
                               const Load& load) const {
    const auto* list = reinterpret_cast<const ResizeTap*>(row);
    float sum = 0;
    for (std::size_t i = 0; i < taps && list[i].pixel >= 0; ++i)
      sum += list[i].weight * load(pixels + list[i].pixel * pixel_stride);
    return sum;
  }

  LoopNest<3> nest;  // Over `to`, the first slice of `from`, and the table.
  std::size_t taps;
  std::ptrdiff_t pixel_stride;
  Address to;
  Address from;
  Address table;
  DataType to_dtype;
  DataType from_dtype;
};

// Calls `prepare` with each step: a TapListing, TapSums, or the arguments of
// another operator.
template <typename Prepare>
void ForEachResizeStep(const ResizeArgs& args, Kernel& kernel,
                       const Prepare& prepare) {
  SmallVector<std::size_t> changed;
  for (std::size_t along = args.input->ndim() - 1; along >= 2; --along) {
    if (!ResizeAxis(args, along - 2).is_identity()) changed.push_back(along);
  }
  if (changed.empty()) return prepare(CopyArgs{args.input, false, args.out});
  const Device device = args.out->device();
  std::optional<Tensor> from(*args.input);
  for (const std::size_t along : changed) {
    const ResizeAxis axis(args, along - 2);
    const Tensor table = kernel.Scratch(Shape{axis.positions(), axis.taps(), 2},
                                        DataType::kInt32, device);
    const TapListing listing{axis, Operand(table).address()};
    prepare(listing);

    Shape shape(from->shape());
    shape[along] = axis.positions();
    const Tensor to =
        along == changed.back()
            ? *args.out
            : kernel.Scratch(shape,
                             axis.picks() ? from->dtype() : DataType::kFloat32,
                             device);
    const Operand source = along == changed[0] ? args.input : Operand(*from);
    const Operand target = along == changed.back() ? args.out : Operand(to);
    if (axis.picks()) {
      const Tensor pixels =
          table.Restride(Shape{axis.positions()}, Tensor::Strides{2});
      prepare(IndexSelectArgs{source, Operand(pixels), Signed(along), target});
    } else {
      prepare(TapSums(listing, along, source, target));
    }
    from.emplace(to);
  }
}

}  // namespace infini::ops

#endif  // EAGER_OPS_RESIZE_H_
