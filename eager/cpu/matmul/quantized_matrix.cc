#include "eager/cpu/matmul/quantized_matrix.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "eager/core/allocation.h"
#include "eager/core/blocks.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/matmul/huge_pages.h"
#include "eager/cpu/simd/quantized_matmul.h"
#include "infini/rt/threads.h"

namespace infini::ops::cpu {
namespace {

// One row's block, laid out as `Layout` says: a format, or its PanelBlock.
template <typename Layout, typename Byte>
struct BlockAt {
  Byte* base;
  std::size_t row = 0;  // Within a panel.

  Byte* bytes() const { return base + row; }
  Byte* halves() const { return base + 2 * row; }
  Byte* quads() const { return base + 4 * row; }
};

// `to` starts as zeros.
template <typename Format, typename From, typename To>
void CopyBlock(BlockAt<From, const std::uint8_t> from,
               BlockAt<To, std::uint8_t> to) {
  std::memcpy(to.halves() + To::kScaleAt, from.halves() + From::kScaleAt, 2);
  if constexpr (Format::kHasMin)
    std::memcpy(to.halves() + To::kMinAt, from.halves() + From::kMinAt, 2);
  if constexpr (blocks::kHasSubScales<Format>) {
    for (int group = 0; group < Format::kSize / Format::kGroup; ++group) {
      blocks::Write(to.bytes(), To::SubScale(group),
                    blocks::Read(from.bytes(), From::SubScale(group)));
      if constexpr (Format::kHasMin) {
        blocks::Write(to.bytes(), To::SubMin(group),
                      blocks::Read(from.bytes(), From::SubMin(group)));
      }
    }
  }
#pragma GCC unroll 64
  for (int i = 0; i < Format::kSize; i += 4) {
    blocks::WriteQuad(to.quads(), To::Code(i),
                      blocks::ReadQuad(from.quads(), From::Code(i)));
  }
}

template <typename Format>
void PackRow(const std::uint8_t* blocks, std::size_t count, std::uint8_t* panel,
             std::size_t row) {
  using Panel = PanelBlock<Format>;
  for (std::size_t i = 0; i < count; ++i) {
    CopyBlock<Format, Format, Panel>({blocks + i * Format::kBytes},
                                     {panel + i * Panel::kBytes, row});
  }
}

template <typename Format>
void UnpackRow(const std::uint8_t* panel, std::size_t row, std::size_t count,
               std::uint8_t* blocks) {
  using Panel = PanelBlock<Format>;
  std::memset(blocks, 0, count * Format::kBytes);
  for (std::size_t i = 0; i < count; ++i) {
    CopyBlock<Format, Panel, Format>({panel + i * Panel::kBytes, row},
                                     {blocks + i * Format::kBytes});
  }
}

// Each row is packed once, into zeros.
class QuantizedStorage final : public PackedStorage {
 public:
  QuantizedStorage(const Tensor& layout, WeightFormat format)
      : PackedStorage(
            layout, format,
            AllocateOnHugePages(QuantizedMatrix(layout, format).bytes())),
        matrix_(layout, format),
        blocks_(layout.size(1) / FindFormat(format).block_size) {
    std::memset(base(), 0, matrix_.bytes());
  }

  std::size_t group_size() const override { return kPanelWidth; }

  void PackRows(const Tensor& rows, std::size_t first_row) override {
    const auto pack = blocks::Visit(
        format(), []<typename Format>(Format) { return &PackRow<Format>; });
    ForEachRow(rows, first_row,
               [&](std::uint8_t* blocks, std::uint8_t* panel, std::size_t row) {
                 pack(blocks, blocks_, panel, row);
               });
  }

  void UnpackRows(const Tensor& rows, std::size_t first_row) const override {
    const auto unpack = blocks::Visit(
        format(), []<typename Format>(Format) { return &UnpackRow<Format>; });
    ForEachRow(rows, first_row,
               [&](std::uint8_t* blocks, std::uint8_t* panel, std::size_t row) {
                 unpack(panel, row, blocks_, blocks);
               });
  }

 private:
  void PrepareRowCopy(Address from, std::size_t first_row, const Tensor& rows,
                      Kernel& kernel) const override {
    const std::size_t width = rows.size(1);
    AddForEach(kernel, rows.size(0), 4 * width,
               [=, to = Operand(rows).address(), matrix = matrix_](
                   Frame frame, std::size_t row) {
                 matrix.Dequantize(
                     frame[from], first_row + row, 0, width,
                     reinterpret_cast<float*>(frame[to]) + row * width);
               });
  }

  // Calls `visit(blocks, panel, row within it)`. A panel has one thread.
  template <typename Visitor>
  void ForEachRow(const Tensor& rows, std::size_t first,
                  const Visitor& visit) const {
    auto* blocks = static_cast<std::uint8_t*>(const_cast<void*>(rows.data()));
    const std::size_t end = first + rows.size(0);
    const std::size_t skipped = first / kPanelWidth;
    rt::ForEachChunk(DivideUp(end, kPanelWidth) - skipped, [&](std::size_t i) {
      const std::size_t panel = skipped + i;
      for (std::size_t row = std::max(first, panel * kPanelWidth);
           row < std::min(end, (panel + 1) * kPanelWidth); ++row) {
        visit(blocks + (row - first) * rows.size(1),
              static_cast<std::uint8_t*>(base()) + matrix_.OffsetOf(panel),
              row % kPanelWidth);
      }
    });
  }

  QuantizedMatrix matrix_;
  std::size_t blocks_;  // Of a row.
};

}  // namespace

QuantizedMatrix::QuantizedMatrix(const Tensor& layout, WeightFormat format)
    : format_(format),
      panel_bytes_(blocks::Visit(format,
                                 [&]<typename Format>(Format) {
                                   return layout.size(1) / Format::kSize *
                                          PanelBlock<Format>::kBytes;
                                 })),
      stream_bytes_(DivideUp(layout.size(0), kTileColumns) * panel_bytes_) {}

void QuantizedMatrix::Dequantize(const std::byte* base, std::size_t row,
                                 std::size_t begin, std::size_t count,
                                 float* values) const {
  const auto* panel =
      reinterpret_cast<const std::uint8_t*>(base) + OffsetOf(row / kPanelWidth);
  blocks::Visit(format_, [&]<typename Format>(Format) {
    for (std::size_t done = 0; done < count; done += Format::kSize) {
      std::uint8_t block[Format::kBytes];
      UnpackRow<Format>(
          panel + (begin + done) / Format::kSize * PanelBlock<Format>::kBytes,
          row % kPanelWidth, 1, block);
      for (int first = 0; first < Format::kSize; first += Format::kGroup) {
        const blocks::Scaling scaling =
            blocks::ScalingOf<Format>(block, first / Format::kGroup);
        for (int i = first; i < first + Format::kGroup; i += 4)
          blocks::DequantizeQuad<Format>(block, i, scaling, values + done + i);
      }
    }
  });
}

std::shared_ptr<PackedStorage> AllocateQuantized(const Tensor& layout,
                                                 WeightFormat format) {
  return std::make_shared<QuantizedStorage>(layout, format);
}

}  // namespace infini::ops::cpu
