// softmax, log_softmax and causal_softmax. Two traversals suit different
// layouts, and are bitwise equal.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "eager/core/row_loops.h"
#include "eager/cpu/bands.h"
#include "eager/cpu/runs.h"
#include "eager/cpu/simd/reduction.h"
#include "eager/ops/softmax.h"

namespace infini::ops::cpu {
namespace {

constexpr std::size_t kCost = 6;  // Of an element.
constexpr float kLowest = -std::numeric_limits<float>::infinity();

// What both traversals need. `strides` are those that they read and write
// along.
struct Walk {
  Walk(const SoftmaxProblem& softmax, LoopNest<2>::Offsets strides)
      : from(softmax.input.address()),
        to(softmax.out.address()),
        reader(softmax.input->dtype(), strides[0]),
        writer(softmax.out->dtype(), strides[1]),
        takes_log(softmax.takes_log),
        keeps_exponentials(writer.direct() && !takes_log) {}

  // The last step multiplies exponentials by this, or adds it to exponents.
  float Correction(double sum) const {
    return static_cast<float>(takes_log ? -std::log(sum) : 1 / sum);
  }

  Address from;
  Address to;
  RunReader reader;
  RunWriter writer;
  bool takes_log;
  bool keeps_exponentials;  // Whether they can be kept in the result.
  const RowRoutines* routines = &FindRowRoutines();
  ExtremeRoutines<float> maxima = FindExtremeRoutines<float>(true);
};

class AlongRows : Walk {
 public:
  AlongRows(const SoftmaxProblem& softmax, const RowLoops<2>& loops)
      : Walk(softmax, loops.row.strides), loops_(loops), mask_(softmax.mask) {}

  void operator()(Frame frame, std::size_t index) const {
    const auto offsets = loops_.rows.OffsetsOf(index);
    std::byte* out_row = frame[to] + offsets[1];
    const std::size_t visible = mask_.VisibleIn(index, loops_.row.extent);
    Compute(frame[from] + offsets[0], out_row, visible);
    ForEachPiece(loops_.row.extent - visible,
                 [&](std::size_t begin, std::size_t count) {
                   static constexpr float kZeros[kRunLength] = {};
                   writer.Write(out_row, visible + begin, count, kZeros);
                 });
  }

 private:
  void Compute(const std::byte* row, std::byte* out_row,
               std::size_t width) const {
    alignas(kAlignment) float buffer[kRunLength];
    float max = kLowest;
    ForEachPiece(width, [&](std::size_t begin, std::size_t count) {
      max = std::max(
          max, maxima.along(reader.Read(row, begin, count, buffer), count));
    });

    double sum = 0;
    ForEachPiece(width, [&](std::size_t begin, std::size_t count) {
      sum += routines->exp(
          keeps_exponentials ? writer.Target(out_row, begin, buffer) : buffer,
          reader.Read(row, begin, count, buffer), count, max);
    });

    const float correction = Correction(sum);
    ForEachPiece(width, [&](std::size_t begin, std::size_t count) {
      float* result = writer.Target(out_row, begin, buffer);
      const auto read = [&] { return reader.Read(row, begin, count, buffer); };
      if (takes_log) {
        // In two steps, since max - correction would round the latter away.
        routines->affine(result, read(), count, max, 1, nullptr, nullptr);
        routines->affine(result, result, count, -correction, 1, nullptr,
                         nullptr);
      } else {
        // Those of a short row are still in the buffer.
        if (!keeps_exponentials && width > kRunLength)
          routines->exp(result, read(), count, max);
        routines->affine(result, result, count, 0, correction, nullptr,
                         nullptr);
      }
      writer.Write(out_row, begin, count, result);
    });
  }

  RowLoops<2> loops_;
  CausalMask mask_;
};

class AcrossBands : Walk {
 public:
  AcrossBands(const SoftmaxProblem& softmax, const LoopNest<2>::Axis& row,
              const Bands& bands)
      : Walk(softmax, bands.strides()), row_(row), bands_(bands) {}

  void operator()(Frame frame, std::size_t index) const {
    const auto [offsets, width] = bands_[index];
    Band band{frame[from] + offsets[0], frame[to] + offsets[1], width, {}, {}};
    FindShifts(band);
    FindCorrections(band);
    Line buffer;
    for (std::size_t line = 0; line < row_.extent; ++line) {
      float* result = writer.Target(OutLine(band, line), 0, buffer);
      if (!keeps_exponentials) Shift(band, line, result);
      if (!keeps_exponentials && !takes_log)
        routines->exp(result, result, width, 0);
      routines->affine(result, result, width, 0, 1,
                       takes_log ? nullptr : band.corrections,
                       takes_log ? band.corrections : nullptr);
      writer.Write(OutLine(band, line), 0, width, result);
    }
  }

 private:
  using Line = float[Bands::kMaxWidth];

  struct Band {
    const std::byte* input;
    std::byte* out;
    std::size_t width;
    alignas(kAlignment) Line shifts;  // Each row's maximum, negated.
    alignas(kAlignment) Line corrections;
  };

  const float* Read(const Band& band, std::size_t line, float* buffer) const {
    return reader.Read(Advance(band.input, line, row_.strides[0]), 0,
                       band.width, buffer);
  }
  std::byte* OutLine(const Band& band, std::size_t line) const {
    return Advance(band.out, line, row_.strides[1]);
  }
  void Shift(const Band& band, std::size_t line, float* result) const {
    routines->affine(result, Read(band, line, result), band.width, 0, 1,
                     nullptr, band.shifts);
  }

  void FindShifts(Band& band) const {
    Line buffer;
    std::int32_t found_in[Bands::kMaxWidth] = {};
    std::fill_n(band.shifts, band.width, kLowest);
    for (std::size_t line = 0; line < row_.extent; ++line) {
      const float* values = Read(band, line, buffer);
      maxima.across(band.shifts, found_in, {&values, 1}, band.width, 0);
    }
    for (float& shift : band.shifts) shift = -shift;
  }

  // Adds in the order that `exp` does along a row.
  void FindCorrections(Band& band) const {
    double sums[Bands::kMaxWidth] = {};
    ForEachPiece(row_.extent, [&](std::size_t begin, std::size_t count) {
      alignas(kAlignment) Line buffer;
      alignas(kAlignment) Line partials[kMaxFloatsInAVector];
      for (std::size_t i = 0; i < lanes_; ++i)
        std::fill_n(partials[i], band.width, 0);
      for (std::size_t i = 0; i < count; ++i) {
        float* terms = keeps_exponentials
                           ? writer.Target(OutLine(band, begin + i), 0, buffer)
                           : buffer;
        Shift(band, begin + i, buffer);
        routines->exp(terms, buffer, band.width, 0);
        float* partial = partials[i % lanes_];
        routines->affine(partial, terms, band.width, 0, 1, nullptr, partial);
      }
      for (std::size_t row = 0; row < band.width; ++row) {
        for (std::size_t i = 0; i < lanes_; ++i) buffer[i] = partials[i][row];
        sums[row] += routines->sum(buffer, lanes_);
      }
    });
    for (std::size_t row = 0; row < band.width; ++row)
      band.corrections[row] = Correction(sums[row]);
  }

  LoopNest<2>::Axis row_;
  Bands bands_;
  std::size_t lanes_ = FloatsInAVector();
};

}  // namespace

void Prepare(const SoftmaxProblem& softmax, Kernel& kernel) {
  if (softmax.out->numel() == 0) return;
  const RowLoops<2> loops({&*softmax.input, &*softmax.out}, softmax.dim);
  const std::size_t row_cost = kCost * loops.row.extent;
  const Bands bands(loops.rows, loops.row.extent, loops.row.strides[0],
                    row_cost);
  if (bands.across() && softmax.mask.height == 1) {
    AddForEach(kernel, bands.size(), bands.width() * row_cost,
               AcrossBands(softmax, loops.row, bands));
  } else {
    AddForEach(kernel, loops.rows.size(), row_cost, AlongRows(softmax, loops));
  }
}

}  // namespace infini::ops::cpu
