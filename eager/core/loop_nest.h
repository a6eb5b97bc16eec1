// Strided iteration over several tensors at once.
#ifndef EAGER_CORE_LOOP_NEST_H_
#define EAGER_CORE_LOOP_NEST_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <numeric>

#include "eager/core/host_device.h"
#include "eager/core/shapes.h"

namespace infini::ops {

// Nested loops over N tensors. Strides and offsets count bytes.
template <std::size_t N>
class LoopNest {
 public:
  using Offsets = std::array<std::ptrdiff_t, N>;
  using Tensors = std::array<const Tensor*, N>;

  struct Axis {
    std::size_t extent;
    Offsets strides;

    bool operator==(const Axis&) const = default;
  };

  // Axis `axis` of `shape`, to which the tensors broadcast. A null one gets
  // stride 0.
  static Axis AxisOf(ShapeView shape, std::size_t axis,
                     const Tensors& tensors) {
    Axis result{shape[axis], {}};
    for (std::size_t i = 0; i < N; ++i) {
      if (tensors[i] == nullptr) continue;
      result.strides[i] =
          BroadcastStride(*tensors[i], shape.size(), axis) *
          static_cast<std::ptrdiff_t>(tensors[i]->element_size());
    }
    return result;
  }

  // All of `shape` but `skipped`, in row-major order.
  static LoopNest Over(ShapeView shape, const Tensors& tensors,
                       std::size_t skipped = kMaxRank) {
    LoopNest nest;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis != skipped) nest.Append(AxisOf(shape, axis, tensors));
    }
    return nest;
  }

  // All elements of the first tensor, in memory order.
  static LoopNest InMemoryOrder(const Tensors& tensors) {
    const Tensor& lead = *tensors[0];
    SmallVector<std::size_t, kMaxRank> order(lead.ndim());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
      return std::abs(lead.strides()[a]) > std::abs(lead.strides()[b]);
    });
    LoopNest nest;
    for (std::size_t axis : order)
      nest.Append(AxisOf(lead.shape(), axis, tensors));
    return nest;
  }

  // Adds an innermost loop, merged with the one around it where they line up.
  void Append(const Axis& inner) {
    size_ *= inner.extent;
    if (inner.extent == 1) return;
    bool merges = rank_ > 0;
    for (std::size_t i = 0; merges && i < N; ++i) {
      merges = axes_[rank_ - 1].strides[i] ==
               inner.strides[i] * static_cast<std::ptrdiff_t>(inner.extent);
    }
    if (merges) {
      axes_[rank_ - 1] = {axes_[rank_ - 1].extent * inner.extent,
                          inner.strides};
    } else {
      axes_[rank_++] = inner;
    }
  }

  INFINI_HOST_DEVICE std::size_t size() const { return size_; }
  INFINI_HOST_DEVICE Axis inner() const {
    return rank_ > 0 ? axes_[rank_ - 1] : Axis{1, {}};
  }

  bool operator==(const LoopNest& other) const {
    return std::equal(axes_, axes_ + rank_, other.axes_,
                      other.axes_ + other.rank_);
  }

  // Needs a nest that is not empty.
  Axis PopInner() {
    const Axis popped = inner();
    rank_ -= rank_ > 0;
    size_ /= popped.extent;
    return popped;
  }

  INFINI_HOST_DEVICE Offsets OffsetsOf(std::size_t index) const {
    Offsets offsets{};
    for (std::size_t axis = rank_; axis-- > 0;) {
      const std::size_t outer = axis > 0 ? index / axes_[axis].extent : 0;
      const auto position =
          static_cast<std::ptrdiff_t>(index - outer * axes_[axis].extent);
      for (std::size_t i = 0; i < N; ++i)
        offsets[i] += position * axes_[axis].strides[i];
      index = outer;
    }
    return offsets;
  }

  // Calls `visit(offsets, count)` for pieces of the innermost loop, none longer
  // than `longest`, that together cover the indices from `begin` to `end`.
  template <typename Visitor>
  void ForEachRun(std::size_t begin, std::size_t end, std::size_t longest,
                  const Visitor& visit) const {
    const std::size_t extent = inner().extent;
    while (begin < end) {
      const std::size_t count =
          std::min({end - begin, extent - begin % extent, longest});
      visit(OffsetsOf(begin), count);
      begin += count;
    }
  }

 private:
  std::size_t rank_ = 0;
  std::size_t size_ = 1;
  Axis axes_[kMaxRank];
};

}  // namespace infini::ops

#endif  // EAGER_CORE_LOOP_NEST_H_
