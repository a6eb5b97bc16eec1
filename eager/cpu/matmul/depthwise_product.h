// The tiles of a depthwise convolution, in which each column is a channel. It
// reads channels-last images in place, and leaves out the taps on padding.
#ifndef EAGER_CPU_MATMUL_DEPTHWISE_PRODUCT_H_
#define EAGER_CPU_MATMUL_DEPTHWISE_PRODUCT_H_

#include <array>
#include <cstddef>

#include "eager/cpu/matmul/packed_matrix.h"
#include "eager/cpu/matmul/tile.h"
#include "eager/cpu/simd/depthwise.h"
#include "eager/ops/convolution.h"

namespace infini::ops::cpu {

class DepthwiseProduct {
 public:
  // May append steps that copy the images, and the `[taps, channels]` filters.
  DepthwiseProduct(const PlainConvolution& convolution, const Operand& filters,
                   Kernel& kernel);

  Address images() const { return images_; }
  std::ptrdiff_t image_stride() const { return strides_[0] * kFloatSize; }

  static bool is_in_panels() { return true; }
  static bool revisits_sums(std::size_t /*rows*/) { return false; }

  // `tile.a` is the first image.
  void Compute(Frame frame, const TileWork& tile) const;

 private:
  Convolution shape_;
  Address images_;
  std::array<std::ptrdiff_t, 1 + kSpatialAxes> strides_{};  // In floats.
  Matrix filters_;
  DepthwiseRoutine sum_ = FindDepthwiseRoutine();
};

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_MATMUL_DEPTHWISE_PRODUCT_H_
