// Convolution as an implicit GEMM of the filters with image patches. The im2col
// matrix is never materialised: a tile packs one block of it at a time, into
// panels on its stack. Each result is one chain of multiply-adds, which starts
// from the bias and goes in order of K, however the work is split.
#include "eager/ops/convolution.h"

#include <algorithm>
#include <cstddef>

#include "eager/cpu/loops.h"
#include "eager/cpu/movement.h"
#include "eager/cpu/runs.h"
#include "eager/cpu/simd/convolution.h"
#include "infini/ops/views.h"
#include "infini/rt/threads.h"

namespace infini::ops::cpu {
namespace {

// A panel fills half the L1 cache, and amortises reloading the accumulators.
constexpr std::size_t kBlockK = 256;
// More filters in a tile share the cost of gathering, but leave fewer tiles.
constexpr std::size_t kMaxFilters = 256;
constexpr std::size_t kMinFilters = 32;
constexpr std::size_t kTilesPerThread = 2;
constexpr std::ptrdiff_t kFloatSize = sizeof(float);

using Panel = float[kBlockK][kPanelWidth];

// The im2col matrix, with the K ranges of all groups one after the other.
class Patches {
 public:
  Patches(const Convolution& shape, const Operand& input)
      : shape_(shape),
        input_(input),
        element_size_(Signed(input->element_size())),
        dense_bytes_(input->footprint().dense ? input->footprint().end : 0),
        copy_(FindPixelCopyRoutine(input->dtype())) {}

  // Fills `k_size` rows of panels from row `first` on, with zeros past
  // `columns`.
  void Gather(Frame frame, std::size_t first, std::size_t k_size,
              std::size_t column, std::size_t columns, Panel* panels) const {
    for (std::size_t done = 0; done < columns;) {
      const Convolution::Position start = shape_.PositionOf(column + done);
      const std::size_t lane = done % kPanelWidth;
      const Stretch stretch = {start, lane,
                               std::min({kPanelWidth - lane, columns - done,
                                         shape_.across.positions - start.x})};
      GatherStretch(frame, first, k_size, stretch, panels[done / kPanelWidth]);
      done += stretch.count;
    }
  }

 private:
  // Positions that lie in one line of an image, and in one panel.
  struct Stretch {
    Convolution::Position start;
    std::size_t lane;
    std::size_t count;
  };

  // One tap at a time, since that meets the padding alike in every channel.
  void GatherStretch(Frame frame, std::size_t first, std::size_t k_size,
                     const Stretch& stretch, Panel& panel) const {
    const std::size_t taps = shape_.taps();
    PixelCopy copy{.to_stride = Signed(taps * kPanelWidth),
                   .channel_stride = input_.stride(1) / element_size_,
                   .lane_stride = stretch.count > 1
                                      ? Signed(shape_.across.stride) *
                                            input_.stride(4) / element_size_
                                      : 1,
                   .kept = static_cast<int>(stretch.lane)};
    std::size_t channel = first / taps;
    Convolution::Tap tap = shape_.TapOf(first % taps);
    const std::size_t whole_channels = k_size / taps;
    const std::byte* line = LineUnder(frame, stretch, channel, tap);
    for (std::size_t row = 0; row < std::min(taps, k_size); ++row) {
      copy.to = panel[row];
      copy.rows = whole_channels + (row < k_size % taps);
      Aim(frame, stretch, line, tap.x, copy);
      copy_(copy);
      if (++tap.x < shape_.across.taps) continue;
      tap.x = 0;
      if (++tap.y == shape_.down.taps) {
        tap.y = 0;
        if (++tap.z == shape_.deep.taps) tap.z = 0;
        channel += tap.z == 0;
      }
      line = LineUnder(frame, stretch, channel, tap);
    }
  }

  // Null for a line of padding.
  const std::byte* LineUnder(Frame frame, const Stretch& stretch,
                             std::size_t channel,
                             const Convolution::Tap& tap) const {
    const std::ptrdiff_t z = shape_.deep.PixelAt(stretch.start.z, tap.z);
    const std::ptrdiff_t y = shape_.down.PixelAt(stretch.start.y, tap.y);
    if (!shape_.deep.IsInside(z) || !shape_.down.IsInside(y)) return nullptr;
    return input_.At(frame, stretch.start.image, channel, z, y);
  }

  // Says which lanes of `copy` get pixels, and from where.
  void Aim(Frame frame, const Stretch& stretch, const std::byte* line,
           std::size_t tap_x, PixelCopy& copy) const {
    const auto x_at = [&](std::size_t i) {
      return shape_.across.PixelAt(stretch.start.x + i, tap_x);
    };
    std::size_t begin = 0;
    std::size_t end = line != nullptr ? stretch.count : 0;
    while (begin < end && !shape_.across.IsInside(x_at(begin))) ++begin;
    while (begin < end && !shape_.across.IsInside(x_at(end - 1))) --end;
    copy.begin = static_cast<int>(stretch.lane + begin);
    copy.end = static_cast<int>(stretch.lane + end);
    copy.has_margins = false;
    if (begin == end) return;

    const std::byte* from = line + x_at(begin) * input_.stride(4);
    const std::ptrdiff_t offset = from - input_.At(frame);
    const std::ptrdiff_t margin = 2 * Signed(kPanelWidth) * element_size_;
    copy.from = from;
    copy.has_margins =
        offset >= margin && dense_bytes_ > 0 &&
        offset + Signed(copy.rows - 1) * input_.stride(1) + margin <=
            dense_bytes_;
  }

  Convolution shape_;
  Volume input_;
  std::ptrdiff_t element_size_;
  std::ptrdiff_t dense_bytes_;  // 0 if there are gaps, which are not ours.
  PixelCopyRoutine copy_;
};

// The weight as a float32 matrix with contiguous rows, or a copy that is one.
Accessor PrepareFilters(const Operand& weight, Kernel& kernel) {
  const Dims shape = {Signed(weight->size(0)), -1};
  if (weight->numel() == 0) return {};
  const auto matrix = TryReshape(*weight, shape);
  if (matrix && matrix->dtype() == DataType::kFloat32 && matrix->stride(1) == 1)
    return Accessor(weight.As(*matrix));
  return Accessor(Operand(
      Reshape(PrepareScratchCopy(weight, DataType::kFloat32, kernel), shape)));
}

// A tile has kTileColumns positions, and either some of one group's filters or
// all of several small groups'. Those then share one block of patches.
class TiledConvolution {
 public:
  TiledConvolution(const PlainConvolution& args, Kernel& kernel)
      : shape_(args.shape),
        patches_(shape_, args.input),
        filters_(PrepareFilters(args.weight, kernel)),
        bias_(args.bias),
        bias_reader_(args.bias),
        out_(args.out),
        positions_(LoopNest<1>::Over(args.out->shape(), {&*args.out}, 1)),
        writer_(args.out->dtype(), positions_.inner().strides[0]),
        multiply_(FindMatmulRoutines(DataType::kFloat32).multiply_panels),
        column_tiles_(DivideUp(shape_.columns(), kTileColumns)),
        tile_groups_(std::max<std::size_t>(
            std::min({kBlockK / std::max<std::size_t>(shape_.k_size(), 1),
                      kMaxFilters / shape_.filters, shape_.groups}),
            1)),
        tile_filters_(tile_groups_ > 1 ? shape_.filters : ShareFilters()) {}

  std::size_t tiles() const {
    return DivideUp(shape_.groups, tile_groups_) *
           DivideUp(shape_.filters, tile_filters_) * column_tiles_;
  }

  // Gathering a patch costs about as much as multiplying it with eight filters.
  std::size_t tile_cost() const {
    return tile_groups_ * (shape_.k_size() + 1) * kTileColumns *
           (2 + tile_filters_ / 4);
  }

  void operator()(Frame frame, std::size_t index) const {
    const Tile tile = TileAt(index);
    const std::size_t line = positions_.inner().extent;
    if (writer_.direct() && tile.columns % kPanelWidth == 0 &&
        tile.column % line + tile.columns <= line) {
      std::byte* corner = out_.At(frame, 0, tile.first_filter) +
                          positions_.OffsetsOf(tile.column)[0];
      return Compute(frame, tile, reinterpret_cast<float*>(corner),
                     out_.stride(1) / kFloatSize);
    }
    alignas(kAlignment) float sums[kMaxFilters * kTileColumns];
    Compute(frame, tile, sums, kTileColumns);
    Store(frame, tile, sums);
  }

 private:
  struct Tile {
    std::size_t rows() const { return groups * filters; }

    std::size_t group;
    std::size_t groups;
    std::size_t first_filter;  // Counted over all groups.
    std::size_t filters;       // In each group.
    std::size_t column;
    std::size_t columns;
  };

  // How many filters of a group one tile takes, so that all threads have work.
  std::size_t ShareFilters() const {
    const std::size_t wanted = DivideUp(kTilesPerThread * rt::num_threads(),
                                        shape_.groups * column_tiles_);
    const std::size_t shares =
        std::max(DivideUp(shape_.filters, kMaxFilters),
                 std::min(wanted, shape_.filters / kMinFilters));
    return DivideUp(shape_.filters, shares);
  }

  // Neighbours share their filters, which therefore stay in cache.
  Tile TileAt(std::size_t index) const {
    const std::size_t shares = DivideUp(shape_.filters, tile_filters_);
    const std::size_t band = index / column_tiles_;
    const std::size_t group = band / shares * tile_groups_;
    const std::size_t filter = band % shares * tile_filters_;
    const std::size_t column = index % column_tiles_ * kTileColumns;
    return {.group = group,
            .groups = std::min(tile_groups_, shape_.groups - group),
            .first_filter = group * shape_.filters + filter,
            .filters = std::min(tile_filters_, shape_.filters - filter),
            .column = column,
            .columns = std::min(kTileColumns, shape_.columns() - column)};
  }

  // Writes whole panels, in rows that are `stride` floats apart.
  void Compute(Frame frame, const Tile& tile, float* sums,
               std::ptrdiff_t stride) const {
    const std::size_t k_size = shape_.k_size();
    const bool is_preset = bias_ || k_size == 0;
    if (is_preset) Preset(frame, tile, sums, stride);
    alignas(kAlignment) Panel panels[kTilePanels];
    for (std::size_t k = 0; k < k_size; k += kBlockK) {
      const std::size_t block = std::min(kBlockK, k_size - k);
      patches_.Gather(frame, tile.group * k_size + k, tile.groups * block,
                      tile.column, tile.columns, panels);
      for (std::size_t group = 0; group < tile.groups; ++group) {
        const std::size_t row = group * tile.filters;
        multiply_({.a = reinterpret_cast<const float*>(
                       filters_.At(frame, tile.first_filter + row, k)),
                   .a_row_stride = filters_.stride(0) / kFloatSize,
                   .b = panels[0][group * block],
                   .b_k_stride = kPanelWidth,
                   .b_panel_stride = kBlockK * kPanelWidth,
                   .rows = tile.filters,
                   .panels = DivideUp(tile.columns, kPanelWidth),
                   .k_size = block,
                   .sums = sums + Signed(row) * stride,
                   .sums_row_stride = stride,
                   .resume = is_preset || k > 0,
                   .scale = 1,
                   .bias = nullptr,
                   .next_b = panels});
      }
    }
  }

  // The GEMM's own bias is per column, but this one is per row.
  void Preset(Frame frame, const Tile& tile, float* sums,
              std::ptrdiff_t stride) const {
    float buffer[kMaxFilters];
    const float* bias =
        bias_ ? bias_reader_.Read(bias_.At(frame), tile.first_filter,
                                  tile.rows(), buffer)
              : nullptr;
    for (std::size_t row = 0; row < tile.rows(); ++row) {
      const float value = bias != nullptr ? bias[row] : 0;
      for (std::size_t i = 0; i < tile.columns; i += kPanelWidth)
        std::fill_n(sums + Signed(row) * stride + i, kPanelWidth, value);
    }
  }

  void Store(Frame frame, const Tile& tile, const float* sums) const {
    positions_.ForEachRun(
        tile.column, tile.column + tile.columns, kTileColumns,
        [&](const auto& offsets, std::size_t count) {
          for (std::size_t row = 0; row < tile.rows(); ++row) {
            writer_.Write(
                out_.At(frame, 0, tile.first_filter + row) + offsets[0], 0,
                count, sums + row * kTileColumns);
          }
          sums += count;
        });
  }

  Convolution shape_;
  Patches patches_;
  Accessor filters_;
  Accessor bias_;
  RunReader bias_reader_;
  Volume out_;
  LoopNest<1> positions_;  // Of `out`, in the order of the columns.
  RunWriter writer_;
  decltype(MatmulRoutines::multiply_panels) multiply_;
  std::size_t column_tiles_;
  std::size_t tile_groups_;
  std::size_t tile_filters_;
};

}  // namespace

void Prepare(const ConvolutionProblem& call, Kernel& kernel) {
  ForEachPlainConvolution(
      call,
      [&](const Operand& taps) {
        return PrepareScratchCopy(taps, DataType::kFloat32, kernel);
      },
      [&](const PlainConvolution& plain) {
        const TiledConvolution tiled(plain, kernel);
        AddForEach(kernel, tiled.tiles(), tiled.tile_cost(), tiled);
      });
}

}  // namespace infini::ops::cpu
