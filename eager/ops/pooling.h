// What the poolings mean, for their check and for kernels of every back end.
#ifndef EAGER_OPS_POOLING_H_
#define EAGER_OPS_POOLING_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "eager/core/order.h"
#include "eager/ops/operators.h"
#include "eager/ops/reduction.h"
#include "eager/ops/volume.h"

namespace infini::ops {

// Any of the twelve operators.
struct PoolingProblem {
  enum Kind { kMax, kAverage };
  using Numbers = Span<std::int64_t>;

  explicit PoolingProblem(const MaxPool1dArgs& args)
      : PoolingProblem(args, kMax, 1) {}
  explicit PoolingProblem(const MaxPool2dArgs& args)
      : PoolingProblem(args, kMax, 2) {}
  explicit PoolingProblem(const MaxPool3dArgs& args)
      : PoolingProblem(args, kMax, 3) {}
  explicit PoolingProblem(const AvgPool1dArgs& args)
      : PoolingProblem(args, kAverage, 1) {}
  explicit PoolingProblem(const AvgPool2dArgs& args)
      : PoolingProblem(args, kAverage, 2) {}
  explicit PoolingProblem(const AvgPool3dArgs& args)
      : PoolingProblem(args, kAverage, 3) {}
  explicit PoolingProblem(const AdaptiveMaxPool1dArgs& args)
      : PoolingProblem(args, kMax, 1) {}
  explicit PoolingProblem(const AdaptiveMaxPool2dArgs& args)
      : PoolingProblem(args, kMax, 2) {}
  explicit PoolingProblem(const AdaptiveMaxPool3dArgs& args)
      : PoolingProblem(args, kMax, 3) {}
  explicit PoolingProblem(const AdaptiveAvgPool1dArgs& args)
      : PoolingProblem(args, kAverage, 1) {}
  explicit PoolingProblem(const AdaptiveAvgPool2dArgs& args)
      : PoolingProblem(args, kAverage, 2) {}
  explicit PoolingProblem(const AdaptiveAvgPool3dArgs& args)
      : PoolingProblem(args, kAverage, 3) {}

  template <typename Args>
  PoolingProblem(const Args& args, Kind kind, std::size_t dims)
      : kind(kind), dims(dims), input(args.input), out(args.out) {
    if constexpr (requires { args.output_size; }) {
      output_size = args.output_size;
    } else {
      kernel_size = args.kernel_size;
      // C has only an empty list for an absent one.
      stride =
          args.stride && !args.stride->empty() ? *args.stride : kernel_size;
      padding = args.padding;
      ceil_mode = args.ceil_mode;
    }
    if constexpr (requires { args.indices; }) {
      indices = args.indices;
      gives_indices = true;
    }
    if constexpr (requires { args.return_indices; }) {
      dilation = args.dilation;
      gives_indices = args.return_indices;
    }
    if constexpr (requires { args.divisor_override; }) {
      counts_padding = args.count_include_pad;
      divisor = args.divisor_override;
    }
  }

  // The same call as a mean, if it averages each channel as a whole. That has
  // kernels for many terms.
  std::optional<ReductionProblem> AsMean() const;

  Kind kind;
  std::size_t dims;  // How many spatial axes there are.
  Operand input;
  Operand out;
  Operand indices;
  std::optional<Numbers> output_size;  // Present if it is adaptive.
  Numbers kernel_size;
  Numbers stride;
  Numbers padding;
  std::optional<Numbers> dilation;
  std::optional<std::int64_t> divisor;
  bool ceil_mode = false;
  bool gives_indices = false;
  bool counts_padding = false;
};

// The windows along one axis.
struct PoolingAxis {
  static constexpr std::ptrdiff_t kAdaptive = 0;

  // The pixels of a window, which are `dilation` apart.
  struct Range {
    std::ptrdiff_t first;
    std::ptrdiff_t end;
    std::ptrdiff_t padded_size;  // Of an average's window, with its padding.
  };

  INFINI_HOST_DEVICE Range RangeAt(std::ptrdiff_t position) const {
    if (taps == kAdaptive) {
      const std::ptrdiff_t first = position * pixels / positions;
      const std::ptrdiff_t end = ((position + 1) * pixels - 1) / positions + 1;
      return {first, end, end - first};
    }
    const std::ptrdiff_t start = position * stride - padding;
    const std::ptrdiff_t end = start + (taps - 1) * dilation + 1;
    return {start >= 0 ? start : dilation - 1 - (-start - 1) % dilation,
            std::min(end, pixels), std::min(end, pixels + padding) - start};
  }

  std::ptrdiff_t pixels = 1;
  std::ptrdiff_t positions = 1;
  std::ptrdiff_t taps = 1;
  std::ptrdiff_t stride = 1;
  std::ptrdiff_t dilation = 1;
  std::ptrdiff_t padding = 0;
};

// Depth, height and width. Rejects attributes that do not suit the input.
std::array<PoolingAxis, kSpatialAxes> PoolingAxesOf(const PoolingProblem& call);

class Pooling {
 public:
  // A line of results along the width.
  struct Line {
    const std::byte* channel;  // Of the input.
    std::byte* out;
    std::byte* indices;
    PoolingAxis::Range z;
    PoolingAxis::Range y;
  };

  explicit Pooling(const PoolingProblem& call);

  INFINI_HOST_DEVICE const PoolingAxis& across() const { return axes_[2]; }
  INFINI_HOST_DEVICE const Volume& input() const { return input_; }
  INFINI_HOST_DEVICE const Volume& out() const { return out_; }
  INFINI_HOST_DEVICE std::size_t lines() const { return lines_; }
  INFINI_HOST_DEVICE bool averages() const { return averages_; }
  INFINI_HOST_DEVICE bool gives_indices() const { return gives_indices_; }
  // About how many pixels a window has.
  std::size_t window_size() const;

  INFINI_HOST_DEVICE Line LineAt(Frame frame, std::size_t number) const {
    const std::ptrdiff_t plane = Signed(number) / axes_[1].positions;
    const std::ptrdiff_t y = Signed(number) % axes_[1].positions;
    const std::ptrdiff_t volume = plane / axes_[0].positions;
    const std::ptrdiff_t z = plane % axes_[0].positions;
    const std::ptrdiff_t image = volume / channels_;
    const std::ptrdiff_t channel = volume % channels_;
    return {input_.At(frame, image, channel),
            out_.At(frame, image, channel, z, y),
            indices_.At(frame, image, channel, z, y), axes_[0].RangeAt(z),
            axes_[1].RangeAt(y)};
  }

  // Calls `visit(pixels, index)` for each line of the input that `line` reads,
  // with the index of its first pixel in the channel.
  template <typename Visitor>
  INFINI_HOST_DEVICE void ForEachSource(const Line& line,
                                        const Visitor& visit) const {
    for (auto z = line.z.first; z < line.z.end; z += axes_[0].dilation) {
      for (auto y = line.y.first; y < line.y.end; y += axes_[1].dilation) {
        visit(line.channel + z * input_.stride(2) + y * input_.stride(3),
              (z * axes_[1].pixels + y) * across().pixels);
      }
    }
  }

  INFINI_HOST_DEVICE float Divisor(const Line& line,
                                   const PoolingAxis::Range& x) const {
    if (divisor_ != 0) return divisor_;
    return static_cast<float>(
        counts_padding_
            ? line.z.padded_size * line.y.padded_size * x.padded_size
            : (line.z.end - line.z.first) * (line.y.end - line.y.first) *
                  (x.end - x.first));
  }

  // Returns one result, and stores its index. `load` reads a pixel as a float.
  template <typename Load>
  INFINI_HOST_DEVICE float Pool(const Line& line, std::ptrdiff_t position,
                                const Load& load) const {
    const PoolingAxis::Range range = across().RangeAt(position);
    float result = averages_ ? 0 : -INFINITY;
    std::int64_t found = -1;  // Dilation can leave a window only padding.
    ForEachSource(line, [&](const std::byte* pixels, std::ptrdiff_t index) {
      for (auto x = range.first; x < range.end; x += across().dilation) {
        const float pixel = load(pixels + x * input_.stride(4));
        if (averages_) {
          result += pixel;
        } else if (found < 0 || Beats(pixel, result)) {
          result = pixel;
          found = index + x;
        }
      }
    });
    if (gives_indices_) {
      *reinterpret_cast<std::int64_t*>(line.indices +
                                       position * indices_.stride(4)) = found;
    }
    return averages_ ? result / Divisor(line, range) : result;
  }

 private:
  std::array<PoolingAxis, kSpatialAxes> axes_;
  Volume input_;
  Volume out_;
  Volume indices_;
  std::ptrdiff_t channels_;
  std::size_t lines_;
  float divisor_;  // 0 unless it is given.
  bool averages_;
  bool gives_indices_;
  bool counts_padding_;
};

void Check(const PoolingProblem& call, Results& results);

namespace cpu {
void Prepare(const PoolingProblem& call, Kernel& kernel);
}
namespace gpu {
void Prepare(const PoolingProblem& call, Kernel& kernel);
}

}  // namespace infini::ops

#endif  // EAGER_OPS_POOLING_H_
