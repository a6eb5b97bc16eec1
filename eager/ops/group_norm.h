// What group_norm means, for kernels of every back end. It has three steps, so
// that threads can share one group: the moments of each channel, those of each
// group, and the results.
#ifndef EAGER_OPS_GROUP_NORM_H_
#define EAGER_OPS_GROUP_NORM_H_

#include <cmath>
#include <cstddef>
#include <optional>

#include "eager/core/accessor.h"
#include "eager/ops/operators.h"
#include "eager/ops/strided.h"
#include "infini/ops/views.h"

namespace infini::ops {

// A row is one channel of one sample.
struct GroupNormRows {
  struct Moments {
    float mean;
    float variance;
  };
  // Of a whole group.
  struct Scaling {
    float mean;
    float scale;
  };

  INFINI_HOST_DEVICE std::size_t groups() const { return rows / group_size; }

  // `tensor` is `input` or `out`.
  INFINI_HOST_DEVICE std::byte* RowOf(Frame frame, const Accessor& tensor,
                                      std::size_t row) const {
    return tensor.At(frame, row / channels, row % channels);
  }
  INFINI_HOST_DEVICE Moments& MomentsOf(Frame frame, std::size_t row) const {
    return reinterpret_cast<Moments*>(frame[moments])[row];
  }
  INFINI_HOST_DEVICE Scaling& ScalingOf(Frame frame, std::size_t row) const {
    return reinterpret_cast<Scaling*>(frame[scalings])[row / group_size];
  }

  // The second step.
  INFINI_HOST_DEVICE void MergeGroup(Frame frame, std::size_t group) const {
    const Moments* parts = &MomentsOf(frame, group * group_size);
    const auto count = static_cast<double>(group_size);
    double mean = 0;
    for (std::size_t i = 0; i < group_size; ++i) mean += parts[i].mean;
    mean /= count;
    double variance = 0;
    for (std::size_t i = 0; i < group_size; ++i) {
      const double offset = parts[i].mean - mean;
      variance += parts[i].variance + offset * offset;
    }
    ScalingOf(frame, group * group_size) = {
        static_cast<float>(mean),
        static_cast<float>(1 / std::sqrt(variance / count + eps))};
  }

  Accessor input;  // `[N, C, width]`, as is `out`.
  Accessor out;
  Accessor weight;
  Accessor bias;
  Address moments;
  Address scalings;
  std::size_t rows;
  std::size_t channels;
  std::size_t group_size;  // In channels.
  std::size_t width;
  double eps;
};

// Calls `prepare` with the GroupNormRows, and with the arguments of a copy for
// a tensor whose rows are not evenly spaced.
template <typename Prepare>
void ForEachGroupNormStep(const GroupNormArgs& args, Kernel& kernel,
                          const Prepare& prepare) {
  const Device device = args.out->device();
  const std::size_t channels = args.input->size(1);
  const std::size_t rows = args.input->size(0) * channels;
  const Dims shape{Signed(args.input->size(0)), Signed(channels), -1};
  const std::optional<Tensor> input = TryReshape(*args.input, shape);
  const std::optional<Tensor> out = TryReshape(*args.out, shape);
  // One copy serves both, since the last step may run in place.
  const Tensor copy =
      input && out
          ? *args.input
          : kernel.Scratch(args.input->shape(), args.input->dtype(), device);
  const auto rows_of = [&](const Operand& operand,
                           const std::optional<Tensor>& view) {
    return view ? Accessor(operand.As(*view))
                : Accessor(Operand(Reshape(copy, shape)));
  };
  const auto reserve_pairs = [&](std::size_t count) {
    return Operand(kernel.Scratch(Shape{count, 2}, DataType::kFloat32, device))
        .address();
  };
  const std::size_t group_size =
      channels / static_cast<std::size_t>(args.num_groups);

  if (!input) prepare(CopyArgs{args.input, false, Operand(copy)});
  prepare(GroupNormRows{.input = rows_of(args.input, input),
                        .out = rows_of(args.out, out),
                        .weight = Accessor(args.weight),
                        .bias = Accessor(args.bias),
                        .moments = reserve_pairs(rows),
                        .scalings = reserve_pairs(rows / group_size),
                        .rows = rows,
                        .channels = channels,
                        .group_size = group_size,
                        .width = args.input->numel() / rows,
                        .eps = args.eps});
  if (!out) prepare(CopyArgs{Operand(copy), false, args.out});
}

}  // namespace infini::ops

#endif  // EAGER_OPS_GROUP_NORM_H_
