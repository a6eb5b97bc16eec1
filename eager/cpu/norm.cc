// rms_norm and layer_norm, alone or after a residual add or a fused elementwise
// kernel.
#include <cmath>
#include <cstddef>
#include <memory>

#include "eager/core/accessor.h"
#include "eager/core/row_loops.h"
#include "eager/cpu/fusion/fused.h"
#include "eager/cpu/fusion/interpreter.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/runs.h"
#include "eager/ops/norm.h"

namespace infini::ops::cpu {
namespace {

// A row is given as a function `read(begin, count, buffer)` of its pieces.
class RowNorm {
 public:
  explicit RowNorm(const NormProblem& norm)
      : eps_(norm.eps),
        centers_(norm.centers),
        from_(norm.input.address()),
        to_(norm.out.address()),
        weight_(norm.weight),
        bias_(norm.bias),
        reader_(norm.input),
        weight_reader_(norm.weight),
        bias_reader_(norm.bias),
        writer_(norm.out),
        loops_({&*norm.input, &*norm.out}, -1) {}

  std::size_t rows() const { return width() > 0 ? loops_.rows.size() : 0; }
  std::size_t width() const { return loops_.row.extent; }
  std::size_t row_cost() const { return 2 * width(); }

  void operator()(Frame frame, std::size_t index) const {
    const auto offsets = loops_.rows.OffsetsOf(index);
    const auto read = [&, row = frame[from_] + offsets[0]](
                          std::size_t begin, std::size_t count, float* buffer) {
      return reader_.Read(row, begin, count, buffer);
    };
    Normalize(frame, read, read, frame[to_] + offsets[1]);
  }

  // `read_last` takes the place of `read` for a piece that is needed no more.
  template <typename Read, typename ReadLast>
  void Normalize(Frame frame, const Read& read, const ReadLast& read_last,
                 std::byte* out_row) const {
    const auto length = static_cast<double>(width());
    const auto mean = static_cast<float>(centers_ ? Sum(read) / length : 0);
    const double scale = 1 / std::sqrt(SumSquares(read, mean) / length + eps_);
    // Beyond these, the scale or a distance from the mean may overflow float32.
    const bool is_extreme = scale < 1e-30 || scale > 1e30;
    alignas(kAlignment) float buffers[3][kRunLength];
    ForEachPiece(width(), [&](std::size_t begin, std::size_t count) {
      const float* values = read_last(begin, count, buffers[0]);
      float* result = writer_.Target(out_row, begin, buffers[0]);
      for (std::size_t i = 0; is_extreme && i < count; ++i)
        result[i] = static_cast<float>((double{values[i]} - mean) * scale);
      routines_->affine(
          result, is_extreme ? result : values, count, is_extreme ? 0 : mean,
          is_extreme ? 1 : static_cast<float>(scale),
          weight_
              ? weight_reader_.Read(weight_.At(frame), begin, count, buffers[1])
              : nullptr,
          bias_ ? bias_reader_.Read(bias_.At(frame), begin, count, buffers[2])
                : nullptr);
      writer_.Write(out_row, begin, count, result);
    });
  }

 private:
  template <typename Read, typename Visitor>
  void Scan(const Read& read, const Visitor& visit) const {
    alignas(kAlignment) float buffer[kRunLength];
    ForEachPiece(width(), [&](std::size_t begin, std::size_t count) {
      visit(Span<float>(read(begin, count, buffer), count));
    });
  }

  // Both sums are taken again in double where float32 has run out of range.
  template <typename Read>
  double Sum(const Read& read) const {
    double total = 0;
    Scan(read, [&](Span<float> values) {
      const float sum = routines_->sum(values.data(), values.size());
      if (std::isfinite(sum)) {
        total += sum;
      } else {
        for (float value : values) total += value;
      }
    });
    return total;
  }

  template <typename Read>
  double SumSquares(const Read& read, float center) const {
    constexpr float kSmallestExact = 1e-28F;
    double total = 0;
    Scan(read, [&](Span<float> values) {
      const float sum =
          routines_->sum_squares(values.data(), values.size(), center);
      if (std::isfinite(sum) && (sum > kSmallestExact || eps_ > 1e-20)) {
        total += sum;
      } else {
        for (double value : values)
          total += (value - center) * (value - center);
      }
    });
    return total;
  }

  double eps_;
  bool centers_;
  Address from_;
  Address to_;
  Accessor weight_;
  Accessor bias_;
  RunReader reader_;
  RunReader weight_reader_;
  RunReader bias_reader_;
  RunWriter writer_;
  RowLoops<2> loops_;
  const RowRoutines* routines_ = &FindRowRoutines();
};

class SumThenNorm {
 public:
  explicit SumThenNorm(const ResidualNormProblem& call)
      : norm_(call.norm),
        rounds_(call.rounds),
        addresses_{call.input.address(), call.residual.address(),
                   call.norm.input.address(), call.norm.out.address()},
        input_reader_(call.input),
        residual_reader_(call.residual),
        sum_writer_(call.norm.input),
        loops_(
            {&*call.input, &*call.residual, &*call.norm.input, &*call.norm.out},
            -1) {}

  void AddTo(Kernel& kernel) const {
    AddForEach(kernel, norm_.rows(), 2 * norm_.row_cost(), *this);
  }

  void operator()(Frame frame, std::size_t index) const {
    const auto offsets = loops_.rows.OffsetsOf(index);
    const auto row = [&](Which which) {
      return frame[addresses_[which]] + offsets[which];
    };
    const auto add = [&](std::size_t begin, std::size_t count, float* sums) {
      alignas(kAlignment) float buffers[2][kRunLength];
      routines_->affine(
          sums, input_reader_.Read(row(kInput), begin, count, buffers[0]),
          count, 0, 1, nullptr,
          residual_reader_.Read(row(kResidual), begin, count, buffers[1]));
      return sums;
    };
    const auto store = [&](std::size_t begin, std::size_t count,
                           float* buffer) {
      const float* sums =
          add(begin, count, sum_writer_.Target(row(kSum), begin, buffer));
      sum_writer_.Write(row(kSum), begin, count, sums);
      return sums;
    };
    // The sum may be stored over a term, so unrounded it is stored last.
    if (!rounds_) return norm_.Normalize(frame, add, store, row(kOut));
    alignas(kAlignment) float buffer[kRunLength];
    ForEachPiece(norm_.width(), [&](std::size_t begin, std::size_t count) {
      store(begin, count, buffer);
    });
    norm_(frame, index);
  }

 private:
  enum Which { kInput, kResidual, kSum, kOut };

  RowNorm norm_;
  bool rounds_;
  Address addresses_[4];
  RunReader input_reader_;
  RunReader residual_reader_;
  RunWriter sum_writer_;
  RowLoops<4> loops_;
  const RowRoutines* routines_ = &FindRowRoutines();
};

}  // namespace

void Prepare(const NormProblem& norm, Kernel& kernel) {
  const RowNorm rows(norm);
  AddForEach(kernel, rows.rows(), rows.row_cost(), rows);
}

void Prepare(const ResidualNormProblem& call, Kernel& kernel) {
  SumThenNorm(call).AddTo(kernel);
}

void PrepareElementwiseThenNorm(const FusedElementwise& elementwise,
                                const NormProblem& norm, Kernel& kernel) {
  const Bytecode* code = kernel.Keep(std::make_shared<Bytecode>(elementwise));
  const RowNorm rows(norm);
  AddLoop(kernel, rows.rows(), rows.row_cost() + code->cost * rows.width(),
          [code, rows](Frame frame, std::size_t begin, std::size_t end) {
            Interpreter machine(*code, frame, rows.width());
            for (std::size_t row = begin; row < end; ++row) {
              machine.Run(row * rows.width(), (row + 1) * rows.width());
              rows(frame, row);
            }
          });
}

}  // namespace infini::ops::cpu
