// rms_norm and layer_norm.
#include <cmath>
#include <cstddef>
#include <memory>

#include "eager/cpu/formula_machine.h"
#include "eager/cpu/fused.h"
#include "eager/cpu/rows.h"
#include "eager/grid.h"
#include "eager/operators.h"

namespace infini::ops::cpu {
namespace {

class RowNorm {
 public:
  explicit RowNorm(const Norm& norm)
      : eps_(norm.eps),
        centers_(norm.centers),
        weight_(norm.weight),
        bias_(norm.bias),
        weight_reader_(norm.weight),
        bias_reader_(norm.bias),
        rows_(norm.input, norm.out, norm.input->ndim() - 1) {}

  std::size_t rows() const { return rows_.width > 0 ? rows_.nest.size() : 0; }
  std::size_t width() const { return rows_.width; }
  std::size_t row_cost() const { return 2 * rows_.width; }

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

void Prepare(const Norm& norm, Kernel& kernel) {
  const RowNorm rows(norm);
  AddForEach(kernel, rows.rows(), rows.row_cost(), rows);
}

void PrepareFormulaThenNorm(const Formula& formula, const Norm& norm,
                            Kernel& kernel) {
  const FormulaCode* code = kernel.Keep(std::make_shared<FormulaCode>(formula));
  const RowNorm rows(norm);
  AddLoop(kernel, rows.rows(), rows.row_cost() + code->cost * rows.width(),
          [code, rows](Frame frame, std::size_t begin, std::size_t end) {
            FormulaMachine machine(*code, frame, rows.width());
            for (std::size_t row = begin; row < end; ++row) {
              machine.Run(row * rows.width(), (row + 1) * rows.width());
              rows(frame, row);
            }
          });
}

}  // namespace infini::ops::cpu
