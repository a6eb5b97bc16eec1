// The inner loops of matrix products.
#include <cstddef>

#include "eager/cpu/simd/dispatch.h"
#include "eager/cpu/simd/routines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "eager/cpu/simd/products.cc"
#include <hwy/foreach_target.h>

#include "eager/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {
namespace {

constexpr std::size_t kPanelVectors = kPanelWidth / kLanes;
// Six rows of sums, one row of weights and a broadcast fill the registers.
constexpr std::size_t kMostRows = 6;
constexpr std::size_t kMostSums = kLanes == 16 || HWY_ARCH_ARM ? 24 : 12;

// Keeps kRows by kPanels of sums in registers for the whole depth.
template <typename W, std::size_t kRows, std::size_t kPanels>
HWY_NOINLINE void MultiplyBlock(const PanelProduct& product, std::ptrdiff_t row,
                                std::ptrdiff_t panel) {
  constexpr std::size_t kVectors = kPanels * kPanelVectors;
  const std::ptrdiff_t a_stride = product.a_row_stride;
  const std::ptrdiff_t panel_stride = product.b_panel_stride;
  const std::ptrdiff_t depth_stride = product.b_depth_stride;
  const float* a = product.a + row * a_stride;
  const W* b = static_cast<const W*>(product.b) + panel * panel_stride;
  float* out = product.sums + row * kTileColumns + panel * kPanelWidth;

  Floats sums[kRows][kVectors];
  INFINI_UNROLL for (std::size_t r = 0; r < kRows; ++r) {
    INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
      sums[r][v] =
          product.resume ? Load(out + r * kTileColumns + v * kLanes) : Splat(0);
    }
  }
  for (const float* end = a + product.depth; a != end; ++a, b += depth_stride) {
    Floats weights[kVectors];
    INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
      weights[v] = Load(
          b + static_cast<std::ptrdiff_t>(v / kPanelVectors) * panel_stride +
          v % kPanelVectors * kLanes);
    }
    INFINI_UNROLL for (std::size_t r = 0; r < kRows; ++r) {
      const Floats factor = Splat(a[static_cast<std::ptrdiff_t>(r) * a_stride]);
      INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::MulAdd(factor, weights[v], sums[r][v]);
      }
    }
  }
  INFINI_UNROLL for (std::size_t r = 0; r < kRows; ++r) {
    INFINI_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
      Store(sums[r][v], out + r * kTileColumns + v * kLanes);
    }
  }
}

// Multiplies all whole groups of kRows from `first_row`, then the rest.
template <typename W, std::size_t kRows>
void MultiplyRows(const PanelProduct& product, std::ptrdiff_t first_row) {
  constexpr std::size_t kFit = kMostSums / (kRows * kPanelVectors);
  constexpr std::ptrdiff_t kPanels = kFit >= 4 ? 4 : kFit >= 2 ? 2 : 1;
  const auto rows = static_cast<std::ptrdiff_t>(product.rows);
  const auto panels = static_cast<std::ptrdiff_t>(product.panels);
  const std::ptrdiff_t end_row =
      rows - (rows - first_row) % static_cast<std::ptrdiff_t>(kRows);
  for (std::ptrdiff_t panel = 0; panel < panels;) {
    const bool wide = panel + kPanels <= panels;
    for (std::ptrdiff_t row = first_row; row < end_row; row += kRows) {
      (wide ? MultiplyBlock<W, kRows, kPanels>
            : MultiplyBlock<W, kRows, 1>)(product, row, panel);
    }
    panel += wide ? kPanels : 1;
  }
  if constexpr (kRows > 1) {
    if (end_row < rows) MultiplyRows<W, kRows - 1>(product, end_row);
  }
}

template <typename W>
void MultiplyPanels(const PanelProduct& product) {
  if (product.rows == 1) return MultiplyRows<W, 1>(product, 0);
  MultiplyRows<W, kMostRows>(product, 0);
}

template <typename W, std::size_t kCount>
HWY_INLINE void DotGroup(float* out, const float* a, const void* const* rows,
                         std::size_t width) {
  Floats sums[kCount];
  INFINI_UNROLL for (Floats& sum : sums) sum = Splat(0);
  std::size_t i = 0;
  for (; i + kLanes <= width; i += kLanes) {
    INFINI_UNROLL for (std::size_t r = 0; r < kCount; ++r) {
      sums[r] = hn::MulAdd(Load(a + i),
                           Load(static_cast<const W*>(rows[r]) + i), sums[r]);
    }
  }
  INFINI_UNROLL for (std::size_t r = 0; r < kCount; ++r) {
    if (const std::size_t rest = width - i; HWY_UNLIKELY(rest > 0)) {
      sums[r] = hn::MulAdd(LoadFirst(rest, a + i),
                           LoadFirst(rest, static_cast<const W*>(rows[r]) + i),
                           sums[r]);
    }
    out[r] = SumLanes(sums[r]);
  }
}

template <typename W>
void DotRows(float* out, const float* a, const void* const* rows,
             std::size_t count, std::size_t width) {
  constexpr std::size_t kGroup = 8;
  std::size_t r = 0;
  for (; r + kGroup <= count; r += kGroup)
    DotGroup<W, kGroup>(out + r, a, rows + r, width);
  for (; r < count; ++r) DotGroup<W, 1>(out + r, a, rows + r, width);
}

template <typename W>
constexpr ProductRoutines kRoutinesOf = {&MultiplyPanels<W>, &DotRows<W>};

const ProductRoutines& Find(DataType dtype) {
  if (dtype == DataType::kFloat16) return kRoutinesOf<Float16>;
  if (dtype == DataType::kBFloat16) return kRoutinesOf<BFloat16>;
  return kRoutinesOf<float>;
}

}  // namespace
}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infini::ops::cpu {

const ProductRoutines& FindProductRoutines(DataType dtype) {
  return INFINI_SIMD_DISPATCH(Find)(dtype);
}

}  // namespace infini::ops::cpu
#endif
