#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <memory>
#include <vector>

#include "eager/core/backend.h"
#include "eager/core/shapes.h"
#include "eager/gpu/packs.h"
#include "eager/gpu/quantized_matrix.h"
#include "infini/ops/views.h"
#include "infini/rt/storage_wrapper.h"
#include "infini/rt/threads.h"

namespace infini::ops::gpu {
namespace {

// Rows are converted on the host, in pieces of about this size.
constexpr std::size_t kPieceBytes = std::size_t{4} << 20;

// Where the fields of one group of a row lie in GGUF's blocks.
template <typename Format>
class GroupInBlock {
 public:
  using Group = GroupOf<Format>;

  explicit GroupInBlock(std::size_t index) : index_(index) {}

  std::size_t block_offset() const {
    return index_ / Group::kGroupsInBlock * Format::kBytes;
  }

  Group Read(const std::uint8_t* block) const {
    Group group{};
    for (unsigned quad = 0; quad < kQuads; ++quad)
      group.SetQuad(quad, blocks::ReadQuad(block, CodeOf(quad)) ^ kFlipped);
    group.scales = blocks::Load<Scales>(block + Format::kScaleAt);
    ForEachSubField([&](blocks::Field field, unsigned byte, int zero) {
      group.sub_scales |= ((blocks::Read(block, field) - zero) & 255)
                          << 8 * byte;
    });
    return group;
  }

  // `block` starts as zeros.
  void Write(const Group& group, std::uint8_t* block) const {
    for (unsigned quad = 0; quad < kQuads; ++quad)
      blocks::WriteQuad(block, CodeOf(quad), group.Quad(quad) ^ kFlipped);
    std::memcpy(block + Format::kScaleAt, &group.scales, sizeof(Scales));
    ForEachSubField([&](blocks::Field field, unsigned byte, int zero) {
      blocks::Write(block, field, (group.sub_scales >> 8 * byte) + zero);
    });
  }

 private:
  using Scales = decltype(Group::scales);
  static_assert(Format::kMinAt == Format::kScaleAt + 2 || !Format::kHasMin);

  static constexpr unsigned kQuads = kGroupSize / 4;
  static constexpr std::uint32_t kFlipped =
      Group::kHasBytes ? static_cast<std::uint32_t>(kSignBits) : 0;

  int ElementOf(unsigned quad) const {
    return static_cast<int>(index_ % Group::kGroupsInBlock * kGroupSize) +
           static_cast<int>(quad ^ 2 * SwizzleOf(index_)) * 4;
  }
  blocks::Field CodeOf(unsigned quad) const {
    return Format::Code(ElementOf(quad));
  }

  // Calls `visit(field, its byte of sub_scales, the number that means 0)`.
  template <typename Visitor>
  void ForEachSubField(const Visitor& visit) const {
    if constexpr (blocks::kHasSubScales<Format>) {
      const int first = ElementOf(0) / Format::kGroup;
      visit(Format::SubScale(first), 0, Format::kSubZero);
      if constexpr (Format::kHasMin) visit(Format::SubMin(first), 1, 0);
      if constexpr (Format::kGroup < kGroupSize)
        visit(Format::SubScale(first ^ 1), 1, Format::kSubZero);
    }
  }

  std::size_t index_;
};

// Whatever its codes and sub-scales are. False for a scale that is NaN.
template <typename Format>
bool BlockFitsFloat16(const std::uint8_t* block) {
  constexpr float kLevel = Format::kHasTable ? 128 : 1 << Format::kCodeBits;
  constexpr float kSubScale = blocks::kHasSubScales<Format> ? 128 : 1;
  const auto size_at = [block](int offset) {
    return std::abs(blocks::Load<Float16>(block + offset).ToFloat());
  };
  const float min = Format::kHasMin ? size_at(Format::kMinAt) : 0;
  return (size_at(Format::kScaleAt) * kLevel + min) * kSubScale <= 65504;
}

// Returns whether the row fits float16.
template <typename Format>
bool PackRow(const std::uint8_t* from, std::size_t groups, std::byte* to) {
  bool fits = true;
  for (std::size_t index = 0; index < groups; ++index) {
    const GroupInBlock<Format> place(index);
    const std::uint8_t* block = from + place.block_offset();
    place.Read(block).ForEachField(
        groups, index, [to](const auto& field, std::size_t offset) {
          std::memcpy(to + offset, &field, sizeof(field));
        });
    fits &= BlockFitsFloat16<Format>(block);
  }
  return fits;
}

template <typename Format>
void UnpackRow(const std::byte* from, std::size_t groups, std::uint8_t* to) {
  std::memset(to, 0, GroupInBlock<Format>(groups).block_offset());
  for (std::size_t index = 0; index < groups; ++index) {
    GroupOf<Format> group{};
    group.ForEachField(groups, index, [from](auto& field, std::size_t offset) {
      std::memcpy(&field, from + offset, sizeof(field));
    });
    const GroupInBlock<Format> place(index);
    place.Write(group, to + place.block_offset());
  }
}

std::size_t RowBytes(std::size_t width, WeightFormat format) {
  return blocks::Visit(format, [&]<typename Format>(Format) {
    return AlignUp(GroupOf<Format>{}.ForEachField(width / kGroupSize, 0,
                                                  [](auto&, std::size_t) {}),
                   sizeof(WordVector<4>));
  });
}

// A thread for each pack. Its frame has two slots: the source, then the rows.
template <typename Group>
struct DequantizeKernel {
  INFINI_DEVICE void operator()(Frame frame) const {
    const std::size_t begin = ItemIndex() * kPackSize;
    if (begin >= count) return;
    const std::size_t row = begin / width;
    const TypedRun<Group> source{frame.pointers[0] + row * pitch, 0, width};
    Run{frame.pointers[1], element_size, count, dtype}.Store(
        begin, LoadValues(source, begin - row * width));
  }

  std::size_t count;
  std::size_t width;
  std::ptrdiff_t pitch;
  std::ptrdiff_t element_size;
  DataType dtype;
};

class QuantizedStorage final : public PackedStorage, public rt::StorageWrapper {
 public:
  QuantizedStorage(const Tensor& layout, WeightFormat format,
                   const std::shared_ptr<Storage>& memory)
      : PackedStorage(layout, format, {memory, memory->base()}),
        memory_(*memory),
        pitch_(RowBytes(layout.size(1), format)),
        groups_(layout.size(1) / kGroupSize) {}

  const Storage& wrapped() const override { return memory_; }
  std::size_t group_size() const override { return 1; }
  std::size_t pitch() const { return pitch_; }
  bool fits_float16() const { return fits_float16_; }

  void PackRows(const Tensor& rows, std::size_t first_row) override {
    const auto pack = blocks::Visit(
        format(), []<typename Format>(Format) { return &PackRow<Format>; });
    ForEachPiece(rows, first_row, [&](const Piece& piece) {
      rt::ForEachChunk(piece.rows, [&](std::size_t row) {
        if (!pack(piece.blocks + row * rows.size(1), groups_,
                  piece.on_host + row * pitch_))
          fits_float16_ = false;
      });
      rt::Gpu::Find()->Upload(piece.on_device, piece.on_host,
                              piece.rows * pitch_, nullptr);
    });
  }

  void UnpackRows(const Tensor& rows, std::size_t first_row) const override {
    const auto unpack = blocks::Visit(
        format(), []<typename Format>(Format) { return &UnpackRow<Format>; });
    ForEachPiece(rows, first_row, [&](const Piece& piece) {
      rt::Gpu::Find()->Download(piece.on_host, piece.on_device,
                                piece.rows * pitch_, nullptr);
      rt::ForEachChunk(piece.rows, [&](std::size_t row) {
        unpack(piece.on_host + row * pitch_, groups_,
               piece.blocks + row * rows.size(1));
      });
    });
  }

  void PrepareValues(Address from, const Tensor& rows, Kernel& kernel) const {
    blocks::Visit(format(), [&]<typename Format>(Format) {
      const DequantizeKernel<GroupOf<Format>> body{
          rows.numel(), rows.size(1), static_cast<std::ptrdiff_t>(pitch_),
          ByteStride(rows, 1), rows.dtype()};
      kernel.Add(
          [body, from, to = Operand(rows).address(),
           geometry = Geometry::ForItems(PacksIn(rows.numel()))](Frame frame) {
            std::byte* const pointers[] = {frame[from], frame[to]};
            Enqueue<2>(body, geometry, {pointers, frame.queue}, 2);
          });
    });
  }

 private:
  // Some rows, in their three places.
  struct Piece {
    std::size_t rows;
    std::uint8_t* blocks;
    std::byte* on_host;
    std::byte* on_device;
  };

  template <typename Visitor>
  void ForEachPiece(const Tensor& rows, std::size_t first_row,
                    const Visitor& visit) const {
    const DeviceScope scope(layout().device());
    const std::size_t most =
        std::min(rows.size(0), DivideUp(kPieceBytes, pitch_));
    std::vector<std::byte> on_host(most * pitch_);
    auto* blocks = static_cast<std::uint8_t*>(const_cast<void*>(rows.data()));
    for (std::size_t done = 0; done < rows.size(0); done += most) {
      visit(
          Piece{std::min(most, rows.size(0) - done),
                blocks + done * rows.size(1), on_host.data(),
                static_cast<std::byte*>(base()) + (first_row + done) * pitch_});
    }
  }

  void PrepareRowCopy(Address from, std::size_t first_row, const Tensor& rows,
                      Kernel& kernel) const override {
    PrepareValues(from + static_cast<std::ptrdiff_t>(first_row * pitch_), rows,
                  kernel);
  }

  const Storage& memory_;
  std::size_t pitch_;
  std::size_t groups_;  // Of a row.
  std::atomic<bool> fits_float16_ = true;
};

const QuantizedStorage& StorageOf(const Tensor& quantized) {
  return static_cast<const QuantizedStorage&>(PackingOf(quantized));
}

}  // namespace

std::shared_ptr<PackedStorage> AllocateQuantized(const Tensor& layout,
                                                 WeightFormat format) {
  return std::make_shared<QuantizedStorage>(
      layout, format,
      AllocateStorage(layout.size(0) * RowBytes(layout.size(1), format),
                      layout.device()));
}

std::ptrdiff_t PitchOf(const Tensor& quantized) {
  return static_cast<std::ptrdiff_t>(StorageOf(quantized).pitch());
}

bool FitsFloat16(const Tensor& quantized) {
  return StorageOf(quantized).fits_float16();
}

bool HasBlocksAlongK(const Tensor& b) {
  return IsQuantized(b) && b.size(-1) == PackingOf(b).layout().size(0) &&
         IsAllRows(Transpose(b, -1, -2));
}

void PrepareDequantize(const Tensor& quantized, Address from,
                       const Tensor& rows, Kernel& kernel) {
  StorageOf(quantized).PrepareValues(from, rows, kernel);
}

}  // namespace infini::ops::gpu
