// Batches of images with one to three spatial axes. Kernels see them all as
// `[N, C, D, H, W]`, in which an axis that is missing has extent 1.
#ifndef EAGER_OPS_VOLUME_H_
#define EAGER_OPS_VOLUME_H_

#include <array>
#include <cstddef>

#include "eager/core/call.h"
#include "eager/core/shapes.h"
#include "eager/ops/strided.h"

namespace infini::ops {

inline constexpr std::size_t kSpatialAxes = 3;
inline constexpr std::size_t kVolumeRank = 2 + kSpatialAxes;

// The last `dims` axes of `tensor` are spatial. The batch axis may be missing.
inline Tensor AsVolume(const Tensor& tensor, std::size_t dims) {
  Shape shape(kVolumeRank, 1);
  Tensor::Strides strides(kVolumeRank, 0);
  for (std::size_t i = 1; i <= tensor.ndim(); ++i) {
    const std::size_t axis = i <= dims ? kVolumeRank - i : 2 + dims - i;
    shape[axis] = tensor.shape()[tensor.ndim() - i];
    strides[axis] = tensor.strides()[tensor.ndim() - i];
  }
  return tensor.Restride(shape, strides);
}

// A strided accessor for an operand of rank 5. Omitted indices are 0.
class Volume {
 public:
  Volume() = default;
  explicit Volume(const Operand& operand)
      : address_(operand.address()), dtype_(operand->dtype()) {
    for (std::size_t axis = 0; axis < kVolumeRank; ++axis) {
      strides_[axis] = BroadcastStride(*operand, kVolumeRank, axis) *
                       Signed(operand->element_size());
    }
  }

  INFINI_HOST_DEVICE DataType dtype() const { return dtype_; }
  INFINI_HOST_DEVICE std::ptrdiff_t stride(std::size_t axis) const {
    return strides_[axis];
  }

  template <typename... Indices>
  INFINI_HOST_DEVICE std::byte* At(Frame frame, Indices... indices) const {
    std::byte* element = frame[address_];
    std::size_t axis = 0;
    ((element += static_cast<std::ptrdiff_t>(indices) * strides_[axis++]), ...);
    return element;
  }

 private:
  Address address_;
  std::array<std::ptrdiff_t, kVolumeRank> strides_{};
  DataType dtype_ = DataType::kFloat32;
};

}  // namespace infini::ops

#endif  // EAGER_OPS_VOLUME_H_
