// sum and mean. Two walks suit different layouts, and add in the same order.
#include "eager/summation.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <type_traits>

#include "eager/cpu/loops.h"
#include "eager/cpu/movement.h"
#include "eager/cpu/runs.h"

namespace infini::ops::cpu {
namespace {

constexpr std::size_t kPartialSums = 8;
static_assert(kRunLength % kPartialSums == 0);
// Results that are summed side by side. Their partial sums fit the L1 cache.
constexpr std::size_t kColumns = 128;

// Reads terms as Term: float, double or uint64_t.
template <typename Term>
class Summation {
 public:
  Summation(const Operand& input, const Operand& out, const SumLoops& loops,
            bool averages)
      : loops_(loops),
        from_(input.address()),
        to_(out.address()),
        divisor_(averages ? static_cast<double>(loops.terms()) : 1),
        along_run_(input->dtype(), loops.run.strides[0], kTermDtype),
        across_results_(input->dtype(), loops.results.inner().strides[0],
                        kTermDtype),
        writer_(out->dtype(), loops.results.inner().strides[1],
                kIsFloat ? DataType::kFloat64 : DataType::kUInt64) {}

  void AddTo(Kernel& kernel) const {
    const auto across = loops_.results.inner();
    if (across.extent < kPartialSums ||
        (loops_.run.extent >= kPartialSums &&
         std::abs(loops_.run.strides[0]) <= std::abs(across.strides[0]))) {
      return AddForEach(
          kernel, loops_.results.size(), loops_.terms(),
          [*this](Frame frame, std::size_t result) { SumOne(frame, result); });
    }
    const std::size_t pieces = DivideUp(across.extent, kColumns);
    AddForEach(
        kernel, loops_.results.size() / across.extent * pieces,
        loops_.terms() * std::min(kColumns, across.extent),
        [*this, pieces, width = across.extent](Frame frame, std::size_t item) {
          const std::size_t column = item % pieces * kColumns;
          SumColumns(frame, item / pieces * width + column,
                     std::min(kColumns, width - column));
        });
  }

 private:
  static constexpr bool kIsFloat = std::is_floating_point_v<Term>;
  static constexpr DataType kTermDtype = !kIsFloat ? DataType::kUInt64
                                         : std::is_same_v<Term, float>
                                             ? DataType::kFloat32
                                             : DataType::kFloat64;
  using Sum = std::conditional_t<kIsFloat, double, std::uint64_t>;

  void SumOne(Frame frame, std::size_t result) const {
    const auto start = loops_.results.OffsetsOf(result);
    Term buffer[kRunLength];
    Sum partials[kPartialSums] = {};
    for (std::size_t run = 0; run < loops_.runs.size(); ++run) {
      const std::byte* first =
          frame[from_] + start[0] + loops_.runs.OffsetsOf(run)[0];
      ForEachPiece(
          loops_.run.extent, [&](std::size_t begin, std::size_t count) {
            const Term* terms = along_run_.Read(first, begin, count, buffer);
            for (; count >= kPartialSums;
                 count -= kPartialSums, terms += kPartialSums) {
              for (std::size_t i = 0; i < kPartialSums; ++i)
                partials[i] += terms[i];
            }
            for (std::size_t i = 0; i < count; ++i) partials[i] += terms[i];
          });
    }
    Finish(partials, 1, frame[to_] + start[1]);
  }

  void SumColumns(Frame frame, std::size_t first_result,
                  std::size_t count) const {
    const auto start = loops_.results.OffsetsOf(first_result);
    Term buffer[kColumns];
    Sum partials[kPartialSums * kColumns];
    std::fill_n(partials, kPartialSums * count, Sum{0});
    for (std::size_t run = 0; run < loops_.runs.size(); ++run) {
      const std::byte* row =
          frame[from_] + start[0] + loops_.runs.OffsetsOf(run)[0];
      for (std::size_t i = 0; i < loops_.run.extent;
           ++i, row += loops_.run.strides[0]) {
        const Term* terms = across_results_.Read(row, 0, count, buffer);
        Sum* sums = partials + i % kPartialSums * count;
        for (std::size_t column = 0; column < count; ++column)
          sums[column] += terms[column];
      }
    }
    Finish(partials, count, frame[to_] + start[1]);
  }

  // `partials` is [kPartialSums, count].
  void Finish(Sum* partials, std::size_t count, std::byte* out) const {
    for (std::size_t column = 0; column < count; ++column) {
      for (std::size_t i = 1; i < kPartialSums; ++i)
        partials[column] += partials[i * count + column];
      if constexpr (kIsFloat) partials[column] /= divisor_;
    }
    writer_.Write(out, 0, count, partials);
  }

  SumLoops loops_;
  Address from_;
  Address to_;
  double divisor_;
  RunReader along_run_;
  RunReader across_results_;
  RunWriter writer_;
};

template <typename Args>
void PrepareSum(const Args& args, bool averages, Kernel& kernel) {
  if (args.out->numel() == 0) return;
  const DataType dtype = args.out->dtype();
  std::optional<Tensor> copy;
  const Operand input =
      MustConvertTerms(args.input, args.out)
          ? Operand(copy.emplace(PrepareScratchCopy(args.input, dtype, kernel)))
          : args.input;
  const SumLoops loops(*input, SummedAxes(args.dim, input->ndim()),
                       args.keepdim, *args.out);
  if (dtype == DataType::kFloat64) {
    Summation<double>(input, args.out, loops, averages).AddTo(kernel);
  } else if (rt::IsFloat(dtype)) {
    Summation<float>(input, args.out, loops, averages).AddTo(kernel);
  } else {
    Summation<std::uint64_t>(input, args.out, loops, averages).AddTo(kernel);
  }
}

}  // namespace

void Prepare(const SumArgs& args, Kernel& kernel) {
  PrepareSum(args, false, kernel);
}

void Prepare(const MeanArgs& args, Kernel& kernel) {
  PrepareSum(args, true, kernel);
}

}  // namespace infini::ops::cpu
