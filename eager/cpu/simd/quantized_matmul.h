// Integer matmul: quantised weights times activations that are quantised to
// int8. The sum of each group is exact, and groups are added in order of K, so
// a row's result does not depend on the other rows.
#ifndef EAGER_CPU_SIMD_QUANTIZED_MATMUL_H_
#define EAGER_CPU_SIMD_QUANTIZED_MATMUL_H_

#include <cstddef>
#include <cstdint>

#include "eager/core/blocks.h"
#include "eager/cpu/simd/routines.h"

namespace infini::ops::cpu {

// Weights and activations meet in runs of this many elements of K.
inline constexpr int kRunSize = 32;

// A run of one row of activations.
struct alignas(64) Int8Run {
  std::int32_t quads[kRunSize / 4];  // Codes in [-127, 127].
  float scale;
  float sum;  // Of the values that the codes stand for.
  // What a dot product starts from, to make up for weights' codes that are
  // unsigned. The form is private to the routines.
  std::int32_t starts[5];
};

// One block of each of a panel's kPanelWidth rows, interleaved so that a lane
// of 32 bits belongs to one row. Dot products then need no horizontal sums.
// The fields are those of row 0; other rows' follow, each as wide as the first.
template <typename Format>
struct PanelBlock {
  static constexpr int kRows = kPanelWidth;
  static constexpr int kLine = 4 * kRows;  // One quad of each row.
  static constexpr int kRuns = Format::kSize / kRunSize;
  static constexpr int kRunBytes = Format::kCodeBits * kLine;
  static constexpr int kSubBytes = blocks::kHasSubScales<Format>
                                       ? Format::kSize / Format::kGroup * kRows
                                       : 0;

  static constexpr int kScaleAt = 0;
  static constexpr int kMinAt = 2 * kRows + kSubBytes;
  static constexpr int kCodesAt = Format::kHasMin ? 2 * kMinAt : kMinAt;
  static constexpr int kBytes = kCodesAt + kRuns * kRunBytes;

  static constexpr blocks::Field SubScale(int group) {
    return {{kScaleAt + (2 + group) * kRows, 0, 8}};
  }
  static constexpr blocks::Field SubMin(int group) {
    return {{kMinAt + (2 + group) * kRows, 0, 8}};
  }
  // Four lines have a run's low nibbles, and one or two more its high bits.
  static constexpr blocks::Field Code(int i) {
    constexpr int kHigh = Format::kCodeBits - 4;
    const int run = kCodesAt + i / kRunSize * kRunBytes;
    const int quad = i % kRunSize / 4;
    if (Format::kCodeBits == 8) return {{run + quad * kLine, 0, 8}};
    const blocks::Bits low = {run + quad / 2 * kLine, quad % 2 * 4, 4};
    if (kHigh == 0) return {low};
    return {low,
            {run + (4 + quad * kHigh / 8) * kLine, quad * kHigh % 8, kHigh}};
  }
};

// sums = a @ b, where b is whole panels.
struct QuantizedMatmul {
  const Int8Run* a;  // Row after row.
  const std::uint8_t* panels[kTilePanels];
  std::size_t panel_count;
  std::size_t rows;
  std::size_t runs;  // Of a row.
  float* sums;
  std::ptrdiff_t sums_row_stride;
};

// A run with an infinity or a NaN gets a NaN for its scale.
using QuantizeRoutine = void (*)(Int8Run* runs, const float* values,
                                 std::size_t run_count);
QuantizeRoutine FindQuantizeRoutine();

using QuantizedMatmulRoutine = void (*)(const QuantizedMatmul& matmul);
QuantizedMatmulRoutine FindQuantizedMatmulRoutine(WeightFormat format);

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_SIMD_QUANTIZED_MATMUL_H_
