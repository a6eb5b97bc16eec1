// rms_norm and layer_norm.
#include <cmath>
#include <cstddef>

#include "eager/cpu/rows.h"
#include "eager/grid.h"
#include "eager/operators.h"

namespace infini::ops::cpu {
namespace {

class Norm {
 public:
  Norm(const Operand& input, const Operand& weight, const Operand& bias,
       double eps, bool centers, const Operand& out)
      : eps_(eps),
        centers_(centers),
        weight_(weight),
        bias_(bias),
        weight_reader_(weight),
        bias_reader_(bias),
        rows_(input, out, input->ndim() - 1) {}

  void AddTo(Kernel& kernel) const {
    if (rows_.width > 0)
      AddForEach(kernel, rows_.nest.size(), 2 * rows_.width, *this);
  }

  void operator()(Frame frame, std::size_t index) const {
    const auto offsets = rows_.nest.OffsetsOf(index);
    const std::byte* row = frame[rows_.from] + offsets[0];
    const auto width = static_cast<double>(rows_.width);
    const auto mean = static_cast<float>(centers_ ? Sum(row) / width : 0);
    const double scale = 1 / std::sqrt(SumSquares(row, mean) / width + eps_);
    // Beyond these, the scale or a distance from the mean may overflow float32.
    const bool is_extreme = scale < 1e-30 || scale > 1e30;
    rows_.Transform(
        row, frame[rows_.to] + offsets[1],
        [&](float* result, const float* values, std::size_t begin,
            std::size_t count) {
          alignas(kAlignment) float buffers[2][kRunLength];
          for (std::size_t i = 0; is_extreme && i < count; ++i)
            result[i] = static_cast<float>((double{values[i]} - mean) * scale);
          rows_.routines->affine(
              result, is_extreme ? result : values, count,
              is_extreme ? 0 : mean, is_extreme ? 1 : static_cast<float>(scale),
              weight_ ? weight_reader_.Read(weight_.At(frame), begin, count,
                                            buffers[0])
                      : nullptr,
              bias_
                  ? bias_reader_.Read(bias_.At(frame), begin, count, buffers[1])
                  : nullptr);
        });
  }

 private:
  // Both sums are taken again in double where float32 has run out of range.
  double Sum(const std::byte* row) const {
    double total = 0;
    rows_.Scan(row, [&](const float* values, std::size_t, std::size_t count) {
      const float sum = rows_.routines->sum(values, count);
      if (std::isfinite(sum)) {
        total += sum;
      } else {
        for (float value : Span<float>(values, count)) total += value;
      }
    });
    return total;
  }

  double SumSquares(const std::byte* row, float center) const {
    constexpr float kSmallestExact = 1e-28F;
    double total = 0;
    rows_.Scan(row, [&](const float* values, std::size_t, std::size_t count) {
      const float sum = rows_.routines->sum_squares(values, count, center);
      if (std::isfinite(sum) && (sum > kSmallestExact || eps_ > 1e-20)) {
        total += sum;
      } else {
        for (double value : Span<float>(values, count))
          total += (value - center) * (value - center);
      }
    });
    return total;
  }

  double eps_;
  bool centers_;
  Grid weight_;
  Grid bias_;
  RunReader weight_reader_;
  RunReader bias_reader_;
  RowPairs rows_;
};

}  // namespace

void Prepare(const RmsNormArgs& args, Kernel& kernel) {
  Norm(args.input, args.weight, Operand(), args.eps, false, args.out)
      .AddTo(kernel);
}

void Prepare(const LayerNormArgs& args, Kernel& kernel) {
  Norm(args.input, args.weight, args.bias, args.eps, true, args.out)
      .AddTo(kernel);
}

}  // namespace infini::ops::cpu
