// One family of integer microkernels for all quantised formats. A few rows read
// a panel as it is packed; more share one unpacking of it.
#include "eager/cpu/simd/quantized_matmul.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "eager/cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eager/cpu/simd/quantized_matmul.cc"
#include <hwy/foreach_target.h>

#include "eager/cpu/simd/byte_dots-inl.h"
#include "eager/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {
namespace {

constexpr int kQuads = kRunSize / 4;
constexpr int kLine = 4 * kPanelWidth;
// A microkernel's columns: each activation that it loads serves them all.
constexpr std::size_t kVectors = std::min<std::size_t>(2, kPanelWidth / kLanes);
constexpr std::size_t kColumns = kVectors * kLanes;
// Rows that share unpacked weights. Their sums take half of the registers.
constexpr std::size_t kManyRows = kLanes == 16 || HWY_ARCH_ARM ? 8 : 4;
// Unpacked, this many runs of a panel take a third of the L1 cache.
constexpr std::size_t kRunsAtOnce = 16;
// How far ahead in each panel a few rows prefetch, in bytes.
constexpr std::ptrdiff_t kPrefetchDistance = 768;

// All that a microkernel knows of a format. Its sums are of
// (code - center) * activation, which keeps 16 of them within 16 bits.
struct Arithmetic {
  static constexpr int kSigned = 128;  // As a center: the codes are signed.
  int center;
  bool has_offset;

  // Codes of 6 bits have a scale for each half of a run.
  constexpr int parts() const { return center == 32 ? 2 : 1; }
};

template <typename Format>
constexpr Arithmetic kArithmeticOf = {
    Format::kCodeBits == 8 || Format::kHasTable ? Arithmetic::kSigned
    : Format::kCodeBits == 5                    ? 16
                                                : Format::kZero,
    Format::kHasMin};

// Where Int8Run::starts has -center * the sum of the codes.
constexpr int StartFor(int center) {
  return center == Arithmetic::kSigned ? 4 : center / 16;
}

template <typename Dot>
HWY_INLINE void FillStarts(Int8Run& run) {
  // Sums of each quad's first and of its second pair, in each half of the run.
  constexpr std::uint64_t kEvenBytes = 0x00ff00ff00ff00ff;
  int sums[2][2];
  for (std::size_t half = 0; half < 2; ++half) {
    std::uint64_t words[2];
    std::memcpy(words, run.quads + half * kQuads / 2, sizeof(words));
    std::uint64_t pairs = 0;
    for (const std::uint64_t word : words) {
      const std::uint64_t raised = word ^ 0x8080808080808080;
      pairs += (raised & kEvenBytes) + (raised >> 8 & kEvenBytes);
    }
    pairs += pairs >> 32;
    sums[half][0] = static_cast<std::uint16_t>(pairs) - 8 * 128;
    sums[half][1] = static_cast<std::uint16_t>(pairs >> 16) - 8 * 128;
  }
  const auto start = [](int center, int first, int second) {
    return Dot::kSumsPairs ? (-center * first & 0xffff) | -center * second << 16
                           : -center * (first + second);
  };
  const int first = sums[0][0] + sums[1][0];
  const int second = sums[0][1] + sums[1][1];
  run.sum = run.scale * static_cast<float>(first + second);
  for (const int center : {8, 16, Arithmetic::kSigned})
    run.starts[StartFor(center)] = start(center, first, second);
  for (int half = 0; half < 2; ++half)
    run.starts[StartFor(32) + half] = start(32, sums[half][0], sums[half][1]);
}

template <typename Dot>
void QuantizeRuns(Int8Run* runs, const float* values, std::size_t count) {
  // Below this, 127 / largest would overflow.
  constexpr float kSmallest = 1e-36F;
  const hn::Rebind<std::int8_t, hn::ScalableTag<float>> bytes;
  for (Int8Run* run = runs; run != runs + count; ++run, values += kRunSize) {
    // Compared as integers, a NaN is the largest.
    Quads bits = hn::Zero(kInts);
    for (std::size_t i = 0; i < kRunSize; i += kLanes)
      bits = hn::Max(bits, hn::BitCast(kInts, hn::Abs(Load(values + i))));
    const auto largest =
        std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(kInts, bits)));
    const bool is_finite = largest <= std::numeric_limits<float>::max();
    const bool is_zero = largest < kSmallest;
    run->scale = is_zero     ? 0
                 : is_finite ? largest / 127
                             : std::numeric_limits<float>::quiet_NaN();
    const Floats inverse = Splat(is_zero ? 0 : 127 / largest);
    for (std::size_t i = 0; i < kRunSize; i += kLanes) {
      hn::StoreU(
          hn::DemoteTo(bytes, hn::NearestInt(Load(values + i) * inverse)),
          bytes, reinterpret_cast<std::int8_t*>(run->quads) + i);
    }
  }
  // A loop of its own does not wait for the narrow stores above.
  for (Int8Run* run = runs; run != runs + count; ++run) FillStarts<Dot>(*run);
}

// One run of a packed panel. Each member gives a vector of columns.
template <typename Format>
struct PackedRun {
  using Layout = PanelBlock<Format>;

  HWY_INLINE Quads Codes(int quad, std::size_t column) const {
    const blocks::Field field = Layout::Code(4 * quad);
    const auto read = [&](blocks::Bits bits, int to) HWY_ATTR {
      const std::uint8_t* from =
          block + run * Layout::kRunBytes + bits.at + 4 * column;
      Quads line =
          hn::LoadU(kInts, reinterpret_cast<const std::int32_t*>(from));
      if (bits.count == 8) return line;
      if (bits.shift > to) line = hn::ShiftRightSame(line, bits.shift - to);
      if (bits.shift < to) line = hn::ShiftLeftSame(line, to - bits.shift);
      return line &
             SplatQuad(((1 << bits.count) - 1) * blocks::kEachByte << to);
    };
    const Quads low = read(field.low, 0);
    if constexpr (Format::kHasTable) return LookUpLevels(low);
    return field.high.count > 0 ? low | read(field.high, 4) : low;
  }

  HWY_INLINE Floats Scale(int part, std::size_t column) const {
    const Floats scale = Halves(Layout::kScaleAt, column);
    if constexpr (!blocks::kHasSubScales<Format>) return scale;
    const int group = run * kRunSize / Format::kGroup + part;
    return scale * Small(Layout::SubScale(group), column, Format::kSubZero);
  }

  // The value of the center.
  HWY_INLINE Floats Offset(std::size_t column) const {
    Floats offset = Halves(Layout::kMinAt, column);
    if constexpr (blocks::kHasSubScales<Format>)
      offset = hn::Neg(offset) * Small(Layout::SubMin(run), column, 0);
    constexpr int kCenter = kArithmeticOf<Format>.center;
    if constexpr (kCenter == 0) return offset;
    return hn::MulAdd(Scale(0, column), Splat(kCenter), offset);
  }

  HWY_INLINE Floats Halves(int at, std::size_t column) const {
    return Load(reinterpret_cast<const Float16*>(block + at) + column);
  }

  HWY_INLINE Floats Small(blocks::Field field, std::size_t column,
                          int zero) const {
    const hn::Rebind<std::int8_t, hn::ScalableTag<float>> bytes;
    const auto* from = reinterpret_cast<const std::int8_t*>(block);
    const Quads numbers =
        hn::PromoteTo(kInts, hn::LoadU(bytes, from + field.low.at + column));
    return hn::ConvertTo(kFloats, numbers - hn::Set(kInts, zero));
  }

  const std::uint8_t* block;
  int run;
};

// The same, with nothing left to compute.
struct alignas(kLine) UnpackedRun {
  template <typename Format>
  HWY_INLINE void Fill(const PackedRun<Format>& packed) {
    constexpr Arithmetic kHow = kArithmeticOf<Format>;
    for (std::size_t column = 0; column < kPanelWidth; column += kLanes) {
      INFINI_UNROLL for (int quad = 0; quad < kQuads; ++quad)
          hn::Store(packed.Codes(quad, column), kInts, codes[quad] + column);
      for (int part = 0; part < kHow.parts(); ++part)
        Store(packed.Scale(part, column), floats[part] + column);
      if constexpr (kHow.has_offset)
        Store(packed.Offset(column), floats[1] + column);
    }
  }

  HWY_INLINE Quads Codes(int quad, std::size_t column) const {
    return hn::Load(kInts, codes[quad] + column);
  }
  HWY_INLINE Floats Scale(int part, std::size_t column) const {
    return Load(floats[part] + column);
  }
  HWY_INLINE Floats Offset(std::size_t column) const {
    return Load(floats[1] + column);
  }

  std::int32_t codes[kQuads][kPanelWidth];
  float floats[2][kPanelWidth];
};

// Rows of activations, at some run, and their sums, at some panel.
struct Rows {
  const Int8Run* a;
  std::size_t a_stride;
  float* sums;
  std::ptrdiff_t sums_stride;
};

Rows RowsAt(const QuantizedMatmul& matmul, std::size_t row, std::size_t run,
            std::size_t panel) {
  return {matmul.a + row * matmul.runs + run, matmul.runs,
          matmul.sums +
              static_cast<std::ptrdiff_t>(row) * matmul.sums_row_stride +
              panel * kPanelWidth,
          matmul.sums_row_stride};
}

// The microkernel: adds one part of a run, for kRows by kColumns.
template <typename Dot, Arithmetic kHow, std::ptrdiff_t kRows, typename Run>
HWY_INLINE void AddPart(const Run& weights, const Rows& rows, int part,
                        std::size_t column) {
  constexpr bool kSigned = kHow.center == Arithmetic::kSigned;
  constexpr bool kHasStart = kSigned ? Dot::kFlipsSign : kHow.center > 0;
  constexpr int kPartQuads = kQuads / kHow.parts();

  Quads dots[kRows][kVectors];
  INFINI_UNROLL for (std::ptrdiff_t r = 0; r < kRows; ++r) {
    const Int8Run& a = rows.a[r * rows.a_stride];
    INFINI_UNROLL for (Quads& dot : dots[r]) {
      dot = SplatQuad(kHasStart ? a.starts[StartFor(kHow.center) + part] : 0);
    }
  }
  INFINI_UNROLL for (int i = 0; i < kPartQuads; ++i) {
    const int quad = part * kPartQuads + i;
    Quads codes[kVectors];
    INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
      codes[v] = weights.Codes(quad, column + v * kLanes);
    }
    INFINI_UNROLL for (std::ptrdiff_t r = 0; r < kRows; ++r) {
      const Quads a = SplatQuad(rows.a[r * rows.a_stride].quads[quad]);
      INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
        dots[r][v] = Dot::template Add<kSigned>(dots[r][v], codes[v], a);
      }
    }
  }

  Floats scales[kVectors];
  [[maybe_unused]] Floats offsets[kVectors];
  INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
    scales[v] = weights.Scale(part, column + v * kLanes);
    if constexpr (kHow.has_offset)
      offsets[v] = weights.Offset(column + v * kLanes);
  }
  INFINI_UNROLL for (std::ptrdiff_t r = 0; r < kRows; ++r) {
    const Floats a_scale = Splat(rows.a[r * rows.a_stride].scale);
    const Floats a_sum = Splat(rows.a[r * rows.a_stride].sum);
    INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
      float* to = rows.sums + r * rows.sums_stride + column + v * kLanes;
      const Floats dot =
          hn::ConvertTo(kFloats, Dot::template Finish<kSigned>(dots[r][v]));
      Floats sum = hn::MulAdd(dot, scales[v] * a_scale, Load(to));
      if constexpr (kHow.has_offset) sum = hn::MulAdd(offsets[v], a_sum, sum);
      Store(sum, to);
    }
  }
}

template <typename Dot, Arithmetic kHow, std::ptrdiff_t kRows, typename Run>
HWY_INLINE void AddRun(const Run& weights, const Rows& rows) {
  for (std::size_t column = 0; column < kPanelWidth; column += kColumns) {
    AddPart<Dot, kHow, kRows>(weights, rows, 0, column);
    if constexpr (kHow.parts() == 2)
      AddPart<Dot, kHow, kRows>(weights, rows, 1, column);
  }
}

// Bound by memory, which serves the panels' streams faster than it would one.
template <typename Dot, typename Format, std::ptrdiff_t kRows>
HWY_NOINLINE void MultiplyFewRows(const QuantizedMatmul& given,
                                  std::size_t row) {
  using Layout = PanelBlock<Format>;
  constexpr int kShare = Layout::kBytes / Layout::kRuns;
  const QuantizedMatmul matmul = given;  // Which the sums cannot alias.
  for (std::size_t run = 0; run < matmul.runs; ++run) {
    const int within = run % Layout::kRuns;
    for (std::size_t panel = 0; panel < matmul.panel_count; ++panel) {
      const std::uint8_t* block =
          matmul.panels[panel] + run / Layout::kRuns * Layout::kBytes;
      INFINI_UNROLL for (int i = 0; i < kShare; i += kLine)
          __builtin_prefetch(block + within * kShare + i + kPrefetchDistance);
      AddRun<Dot, kArithmeticOf<Format>, kRows>(
          PackedRun<Format>{block, within}, RowsAt(matmul, row, run, panel));
    }
  }
}

// Meanwhile it prefetches `bytes` from `next` on, at an even pace.
template <typename Dot, Arithmetic kHow>
HWY_NOINLINE void MultiplyUnpacked(const UnpackedRun* weights, std::size_t runs,
                                   Rows rows, std::size_t passes,
                                   const std::uint8_t* next,
                                   std::size_t bytes) {
  constexpr int kPrefetches = 3;
  const std::size_t step = 1 + bytes / (kPrefetches * runs * passes);
  for (std::size_t pass = 0; pass < passes; ++pass) {
    Rows at = rows;
    for (std::size_t run = 0; run < runs; ++run, ++at.a) {
      INFINI_UNROLL for (int i = 0; i < kPrefetches; ++i, next += step)
          __builtin_prefetch(next);
      AddRun<Dot, kHow, kManyRows>(weights[run], at);
    }
    rows.a += kManyRows * rows.a_stride;
    rows.sums += std::ptrdiff_t{kManyRows} * rows.sums_stride;
  }
}

template <typename Dot, typename Format>
void MultiplyManyRows(const QuantizedMatmul& matmul, std::size_t passes) {
  using Layout = PanelBlock<Format>;
  UnpackedRun unpacked[kRunsAtOnce];
  for (std::size_t first = 0; first < matmul.runs; first += kRunsAtOnce) {
    const std::size_t runs = std::min(kRunsAtOnce, matmul.runs - first);
    const std::size_t begin = first / Layout::kRuns * Layout::kBytes;
    const std::size_t bytes = runs / Layout::kRuns * Layout::kBytes;
    for (std::size_t panel = 0; panel < matmul.panel_count; ++panel) {
      const std::uint8_t* blocks = matmul.panels[panel] + begin;
      for (std::size_t run = 0; run < runs; ++run) {
        unpacked[run].Fill(
            PackedRun<Format>{blocks + run / Layout::kRuns * Layout::kBytes,
                              static_cast<int>(run % Layout::kRuns)});
      }
      const std::uint8_t* next = panel + 1 < matmul.panel_count
                                     ? matmul.panels[panel + 1] + begin
                                     : matmul.panels[0] + begin + bytes;
      MultiplyUnpacked<Dot, kArithmeticOf<Format>>(
          unpacked, runs, RowsAt(matmul, 0, first, panel), passes, next, bytes);
    }
  }
}

template <typename Dot, typename Format>
void Multiply(const QuantizedMatmul& matmul) {
  for (std::size_t row = 0; row < matmul.rows; ++row) {
    std::fill_n(RowsAt(matmul, row, 0, 0).sums,
                matmul.panel_count * kPanelWidth, 0.0F);
  }
  std::size_t row = 0;
  // Without vectors, sharing the unpacking gains little.
  if constexpr (HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128) {
    if (const std::size_t passes = matmul.rows / kManyRows; passes > 0) {
      MultiplyManyRows<Dot, Format>(matmul, passes);
      row = passes * kManyRows;
    }
    for (; row + 2 <= matmul.rows; row += 2)
      MultiplyFewRows<Dot, Format, 2>(matmul, row);
  }
  for (; row < matmul.rows; ++row) MultiplyFewRows<Dot, Format, 1>(matmul, row);
}

// NOLINTBEGIN(misc-redundant-expression): the portable target has one way.
QuantizeRoutine FindQuantize() {
  return FastDot::IsAvailable() ? &QuantizeRuns<FastDot>
                                : &QuantizeRuns<BaseDot>;
}

QuantizedMatmulRoutine FindMultiply(WeightFormat format) {
  return blocks::Visit(format, []<typename Format>(Format) {
    return FastDot::IsAvailable() ? &Multiply<FastDot, Format>
                                  : &Multiply<BaseDot, Format>;
  });
}
// NOLINTEND(misc-redundant-expression)

}  // namespace
}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::cpu {

QuantizeRoutine FindQuantizeRoutine() {
  return INFINI_SIMD_DISPATCH(FindQuantize)();
}

QuantizedMatmulRoutine FindQuantizedMatmulRoutine(WeightFormat format) {
  return INFINI_SIMD_DISPATCH(FindMultiply)(format);
}

}  // namespace infini::ops::cpu
#endif
