// What conv2d means, for its check and for kernels of every back end.
#ifndef EAGER_OPS_CONVOLUTION_H_
#define EAGER_OPS_CONVOLUTION_H_

#include <cstddef>

#include "eager/core/accessor.h"
#include "eager/ops/operators.h"

namespace infini::ops {

// How the kernel slides along one axis of an image.
struct Window {
  // The pixel under one tap of the kernel, at one of its positions.
  INFINI_HOST_DEVICE std::ptrdiff_t PixelAt(std::size_t position,
                                            std::size_t tap) const {
    return static_cast<std::ptrdiff_t>(position * stride + tap * dilation -
                                       padding);
  }
  INFINI_HOST_DEVICE bool IsInside(std::ptrdiff_t pixel) const {
    return static_cast<std::size_t>(pixel) < pixels;
  }

  std::size_t pixels;
  std::size_t taps;
  std::size_t stride;
  std::size_t dilation;
  std::size_t padding;  // Before the first pixel.
  std::size_t positions;
};

// For each group, a convolution is a GEMM. A has a row for each filter. B, the
// patches (im2col), has a column for each position in each image. K runs
// through channels, and within each through taps.
struct Convolution {
  // Rejects attributes that do not suit the ranks and extents of the tensors.
  explicit Convolution(const Conv2dArgs& args);

  INFINI_HOST_DEVICE std::size_t taps() const {
    return down.taps * across.taps;
  }
  INFINI_HOST_DEVICE std::size_t k_size() const { return channels * taps(); }
  INFINI_HOST_DEVICE std::size_t columns() const {
    return images * down.positions * across.positions;
  }

  struct Position {
    std::size_t image;
    std::size_t y;
    std::size_t x;
  };
  INFINI_HOST_DEVICE Position PositionOf(std::size_t column) const {
    const std::size_t line = column / across.positions;
    return {line / down.positions, line % down.positions,
            column % across.positions};
  }

  std::size_t images;
  std::size_t groups;
  std::size_t channels;  // In each group.
  std::size_t filters;   // The same.
  Window down;
  Window across;
};

}  // namespace infini::ops

#endif  // EAGER_OPS_CONVOLUTION_H_
