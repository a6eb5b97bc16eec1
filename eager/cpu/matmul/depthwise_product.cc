#include "eager/cpu/matmul/depthwise_product.h"

#include <algorithm>

#include "eager/cpu/matmul/panel_gather.h"
#include "eager/cpu/movement.h"
#include "infini/ops/views.h"

namespace infini::ops::cpu {
namespace {

// The taps that meet the image at one position.
struct Inside {
  Inside(const SlidingWindow& window, std::size_t position) : end(window.taps) {
    while (first < end && !window.IsInside(window.PixelAt(position, first)))
      ++first;
    while (first < end && !window.IsInside(window.PixelAt(position, end - 1)))
      --end;
    if (first == end) first = end = 0;
    pixel = first < end ? window.PixelAt(position, first) : 0;
  }

  std::size_t first = 0;
  std::size_t end;
  std::ptrdiff_t pixel;  // Under the first.
};

// How many positions from this one on, at which all taps meet the image,
// follow.
std::size_t CountInterior(const SlidingWindow& window, std::size_t position) {
  const std::ptrdiff_t last = window.PixelAt(position, window.taps - 1);
  return (window.pixels - 1 - last) / window.stride + 1;
}

// `input` is `[N, D, H, W, C]`.
Tensor PrepareImages(const Operand& input, Kernel& kernel) {
  if (input->dtype() == DataType::kFloat32 && input->stride(-1) == 1 &&
      input->size(-1) % kDepthwiseMultiple == 0)
    return *input;
  const Tensor memory = kernel.Scratch(
      Shape{input->numel() + kDepthwiseMultiple}, DataType::kFloat32, Device());
  Tensor copy = Reshape(Cut(memory).Keep(0, 0, input->numel()).view(),
                        Dims(input->shape().begin(), input->shape().end()));
  PrepareCopy(input, Operand(copy), kernel);
  return copy;
}

}  // namespace

DepthwiseProduct::DepthwiseProduct(const PlainConvolution& convolution,
                                   const Operand& filters, Kernel& kernel)
    : shape_(convolution.shape),
      filters_(IsPacked(*filters) ? Matrix(filters)
                                  : PreparePanelCopy(filters, kernel)) {
  const Tensor view = ChannelsLast(*convolution.input);
  const Tensor images = PrepareImages(convolution.input.As(view), kernel);
  images_ = convolution.input.As(images).address();
  for (std::size_t axis = 0; axis < strides_.size(); ++axis)
    strides_[axis] = BroadcastStride(images, kVolumeRank, axis);
}

void DepthwiseProduct::Compute(Frame frame, const TileWork& tile) const {
  const auto* images = reinterpret_cast<const float*>(tile.a) + tile.column;
  const auto* weights =
      reinterpret_cast<const float*>(frame[filters_.At(0, tile.column)]);
  const SlidingWindow& across = shape_.across;
  const auto line_size = Signed(across.taps * kPanelWidth);
  const auto plane_size = Signed(shape_.down.taps) * line_size;
  DepthwiseRun run{
      .deep = {0, Signed(shape_.deep.dilation) * strides_[1], plane_size},
      .down = {0, Signed(shape_.down.dilation) * strides_[2], line_size},
      .across = {0, Signed(across.dilation) * strides_[3], kPanelWidth},
      .position_stride = Signed(across.stride) * strides_[3],
      .channels = Signed(tile.columns),
      .panel_stride = filters_.columns.group_stride / kFloatSize,
      .bias = tile.bias,
      .sums = tile.sums,
      .sums_stride = tile.sums_row_stride};
  for (std::size_t done = 0; done < tile.rows;) {
    const Convolution::Position start = shape_.PositionOf(tile.row + done);
    const Inside z(shape_.deep, start.z);
    const Inside y(shape_.down, start.y);
    run.deep.count = Signed(z.end - z.first);
    run.down.count = Signed(y.end - y.first);
    const float* line = images + Signed(start.image) * strides_[0] +
                        z.pixel * strides_[1] + y.pixel * strides_[2];
    const float* taps =
        weights + Signed(z.first) * plane_size + Signed(y.first) * line_size;
    const std::size_t end =
        std::min(across.positions, start.x + tile.rows - done);
    for (std::size_t position = start.x; position < end;
         position += run.positions) {
      const Inside x(across, position);
      const bool is_interior = x.end - x.first == across.taps;
      run.across.count = Signed(x.end - x.first);
      run.positions =
          Signed(is_interior
                     ? std::min(CountInterior(across, position), end - position)
                     : 1);
      run.pixels = line + x.pixel * strides_[3];
      run.weights = taps + x.first * kPanelWidth;
      sum_(run);
      run.sums += run.positions * run.sums_stride;
    }
    done += end - start.x;
  }
}

}  // namespace infini::ops::cpu
