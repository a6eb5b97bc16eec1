#include "eager/cpu/matmul/patch_product.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "eager/cpu/block_copy.h"
#include "eager/cpu/loops.h"

namespace infini::ops::cpu {
namespace {

// One spatial axis of the copy. It holds the pixels that the window spans, or
// if those are more, the taps of each position in turn.
class CopiedAxis {
 public:
  explicit CopiedAxis(const SlidingWindow& window)
      : window_(window),
        span_((window.positions - 1) * window.stride +
              (window.taps - 1) * window.dilation + 1),
        is_sparse_(span_ / window.taps > window.positions) {}

  std::size_t size() const {
    return is_sparse_ ? window_.positions * window_.taps : span_;
  }
  std::size_t stride() const {
    return is_sparse_ ? window_.taps : window_.stride;
  }
  std::size_t dilation() const { return is_sparse_ ? 1 : window_.dilation; }
  bool reads_padding() const {
    return window_.padding > 0 || span_ > window_.pixels;
  }

  // Places of the copy that hold consecutive pixels, or only padding.
  struct Run {
    std::ptrdiff_t pixel;
    std::size_t length;
    bool is_padding;
  };
  Run RunAt(std::size_t place) const {
    const std::ptrdiff_t pixel =
        is_sparse_ ? window_.PixelAt(place / window_.taps, place % window_.taps)
                   : Signed(place - window_.padding);
    const bool is_padding = !window_.IsInside(pixel);
    if (is_sparse_) return {pixel, 1, is_padding};
    if (pixel < 0) return {pixel, window_.padding - place, true};
    return {pixel, is_padding ? span_ - place : window_.pixels - pixel,
            is_padding};
  }

 private:
  SlidingWindow window_;
  std::size_t span_;
  bool is_sparse_;
};

using CopiedAxes = std::array<CopiedAxis, kSpatialAxes>;

// Fills a piece of one line of the copy at a time.
class ImageCopy {
 public:
  // `copy` is `[N, D, H, W, C]`, and may have channels to spare.
  ImageCopy(const Operand& input, const CopiedAxes& axes, const Tensor& copy)
      : input_(input),
        copy_(Operand(copy)),
        axes_(axes),
        channels_(input->size(1)),
        piece_(AlignUp(DivideUp(kChunkCost, copy.size(4)), kPanelWidth)),
        pieces_(DivideUp(axes[2].size(), piece_)),
        block_({copy.dtype(), ByteStride(copy, 3), kFloatSize},
               {input->dtype(), input_.stride(4), input_.stride(1)}) {}

  void AddTo(Kernel& kernel, std::size_t images) const {
    AddForEach(kernel, images * axes_[0].size() * axes_[1].size() * pieces_,
               std::min(piece_, axes_[2].size()) * channels_, *this);
  }

  void operator()(Frame frame, std::size_t index) const {
    const std::size_t line = index / pieces_;
    const std::size_t plane = line / axes_[1].size();
    const std::size_t image = plane / axes_[0].size();
    const std::size_t z = plane % axes_[0].size();
    const std::size_t y = line % axes_[1].size();
    const CopiedAxis::Run deep = axes_[0].RunAt(z);
    const CopiedAxis::Run down = axes_[1].RunAt(y);
    std::size_t x = index % pieces_ * piece_;
    const std::size_t end = std::min(x + piece_, axes_[2].size());
    while (x < end) {
      const CopiedAxis::Run across = axes_[2].RunAt(x);
      const std::size_t count = std::min(across.length, end - x);
      std::byte* to = copy_.At(frame, image, z, y, x);
      if (deep.is_padding || down.is_padding || across.is_padding) {
        std::memset(to, 0,
                    (count - 1) * copy_.stride(3) + channels_ * kFloatSize);
      } else {
        block_(to,
               input_.At(frame, image, 0, deep.pixel, down.pixel, across.pixel),
               count, channels_);
      }
      x += count;
    }
  }

 private:
  Volume input_;
  Volume copy_;
  CopiedAxes axes_;
  std::size_t channels_;
  std::size_t piece_;  // In pixels.
  std::size_t pieces_;
  BlockCopy block_;
};

// How many floats a pixel of the copy takes.
std::size_t PixelSize(const Convolution& shape) {
  const std::size_t channels = shape.groups * shape.channels;
  // Without a gap, the pixels under the taps would all fall into a few sets of
  // the cache.
  const bool conflicts = channels % (8 * kPanelWidth) == 0;
  return channels + (conflicts ? kPanelWidth : 0);
}

bool NeedsCopy(const PlainConvolution& convolution, const CopiedAxes& axes) {
  const Tensor& input = *convolution.input;
  return input.dtype() != DataType::kFloat32 ||
         (input.size(1) > 1 && input.stride(1) != 1) ||
         std::ranges::any_of(axes, &CopiedAxis::reads_padding);
}

void ListOffsets(const LoopNest<1>& nest, std::size_t first, std::size_t count,
                 std::ptrdiff_t* offsets) {
  const std::ptrdiff_t stride = nest.inner().strides[0];
  nest.ForEachRun(first, first + count, count,
                  [&](const auto& start, std::size_t length) {
                    for (std::ptrdiff_t i = 0; i < Signed(length); ++i)
                      *offsets++ = start[0] + i * stride;
                  });
}

// Channels are one float apart, and each has the same `taps`.
Address PrepareColumns(const LoopNest<1>& taps, std::size_t channels,
                       Kernel& kernel) {
  const Tensor list =
      kernel.Scratch(Shape{channels, taps.size()}, DataType::kInt64, Device());
  const Address address = Operand(list).address();
  if (channels == 0) return address;
  kernel.Add([=](Frame frame) {
    auto* const first = reinterpret_cast<std::ptrdiff_t*>(frame[address]);
    const std::size_t count = taps.size();
    ListOffsets(taps, 0, count, first);
    for (std::size_t channel = 1; channel < channels; ++channel) {
      for (std::size_t tap = 0; tap < count; ++tap)
        first[channel * count + tap] = first[tap] + Signed(channel);
    }
  });
  return address;
}

}  // namespace

PatchProduct::PatchProduct(const PlainConvolution& convolution,
                           const Operand& filters, Kernel& kernel)
    : floats_(filters, convolution.shape.columns(), /*uses_dots=*/false,
              kernel),
      images_(convolution.input.address()) {
  const Convolution& shape = convolution.shape;
  std::array windows = {shape.deep, shape.down, shape.across};
  const CopiedAxes axes = {CopiedAxis(shape.deep), CopiedAxis(shape.down),
                           CopiedAxis(shape.across)};
  Tensor::Strides strides(ChannelsLast(*convolution.input).strides());
  if (shape.channels > 0 && NeedsCopy(convolution, axes)) {
    const Tensor copy =
        kernel.Scratch(Shape{shape.images, axes[0].size(), axes[1].size(),
                             axes[2].size(), PixelSize(shape)},
                       DataType::kFloat32, Device());
    ImageCopy(convolution.input, axes, copy).AddTo(kernel, shape.images);
    images_ = Operand(copy).address();
    strides = Tensor::Strides(copy.strides());
    for (std::size_t i = 0; i < kSpatialAxes; ++i) {
      windows[i].stride = axes[i].stride();
      windows[i].dilation = axes[i].dilation();
    }
  }

  image_stride_ = shape.images > 1 ? strides[0] * kFloatSize : 0;
  rows_.Append({shape.images, {strides[0]}});
  LoopNest<1> taps;
  for (std::size_t i = 0; i < kSpatialAxes; ++i) {
    const SlidingWindow& window = windows[i];
    // Along an axis of one, a stride may be any number.
    const auto axis = [&](std::size_t extent, std::size_t step) {
      return LoopNest<1>::Axis{
          extent, {extent > 1 ? Signed(step) * strides[1 + i] : 0}};
    };
    rows_.Append(axis(window.positions, window.stride));
    taps.Append(axis(window.taps, window.dilation));
  }
  columns_ = PrepareColumns(taps, shape.channels, kernel);
}

void PatchProduct::Compute(Frame frame, TileWork tile) const {
  std::ptrdiff_t rows[kTileRows];
  ListOffsets(rows_, tile.row, tile.rows, rows);
  tile.a_rows = rows;
  tile.a_columns = reinterpret_cast<const std::ptrdiff_t*>(frame[columns_]);
  floats_.Compute(frame, tile);
}

}  // namespace infini::ops::cpu
