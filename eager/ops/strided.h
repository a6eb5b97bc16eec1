// Views that kernels take of their operands.
#ifndef EAGER_OPS_STRIDED_H_
#define EAGER_OPS_STRIDED_H_

#include <cstddef>

#include "eager/core/host_device.h"
#include "eager/core/shapes.h"

namespace infini::ops {

INFINI_HOST_DEVICE constexpr std::ptrdiff_t Signed(std::size_t count) {
  return static_cast<std::ptrdiff_t>(count);
}

// Cuts a view from a tensor that outlives it, one axis at a time.
class Cut {
 public:
  explicit Cut(const Tensor& whole)
      : whole_(whole), shape_(whole.shape()), strides_(whole.strides()) {}

  // Keeps `count` indices from `first` on, `step` apart. That may be 0.
  Cut& Keep(std::size_t axis, std::size_t first, std::size_t count,
            std::ptrdiff_t step = 1) {
    if (count > 0) offset_ += Signed(first) * strides_[axis];
    if (count > 1) strides_[axis] *= step;
    shape_[axis] = count;
    return *this;
  }

  Tensor view() const { return whole_.Restride(shape_, strides_, offset_); }

 private:
  const Tensor& whole_;
  Shape shape_;
  Tensor::Strides strides_;
  std::ptrdiff_t offset_ = 0;
};

}  // namespace infini::ops

#endif  // EAGER_OPS_STRIDED_H_
