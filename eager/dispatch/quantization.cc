// Making quantised constants, and getting their blocks back.
#include "infini/ops/quantization.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "eager/core/allocation.h"
#include "eager/core/backend.h"
#include "eager/core/blocks.h"
#include "eager/core/packing.h"
#include "eager/core/shapes.h"
#include "eager/core/throw.h"
#include "eager/dispatch/validate.h"
#include "infini/functional_ops.h"
#include "infini/ops/views.h"
#include "infini/rt/threads.h"

namespace infini::ops {
namespace {

constexpr int kBlockSize = blocks::Defaults::kSize;
// A weight is widened to float32 in pieces of about this many elements.
constexpr std::size_t kPieceSize = std::size_t{1} << 18;

// The two formats' definitions, down to the order of rounding.
float ChooseScale(blocks::Q8_0 /*format*/, float extreme) {
  return std::abs(extreme) / 127;
}
float ChooseScale(blocks::Q4_0 /*format*/, float extreme) {
  return extreme / -8;
}
int ChooseCode(blocks::Q8_0 /*format*/, float level) {
  // Exact in double, and unlike std::round it needs no call.
  return static_cast<int>(double{level} + std::copysign(0.5, level));
}
int ChooseCode(blocks::Q4_0 /*format*/, float level) {
  return std::min(15, static_cast<int>(level + 8.5F));
}

// False if a value is not finite, or too large for a float16 scale.
template <typename Format>
bool QuantizeBlock(const float* values, std::uint8_t* block) {
  float extreme = values[0];
  for (const float value : Span<float>(values, kBlockSize)) {
    if (std::isnan(value)) return false;
    if (std::abs(value) > std::abs(extreme)) extreme = value;
  }
  const float scale = ChooseScale(Format(), extreme);
  const Float16 stored = Float16::FromFloat(scale);
  if (std::isinf(stored.ToFloat())) return false;
  const float inverse = std::isfinite(1 / scale) ? 1 / scale : 0;
  std::memset(block, 0, Format::kBytes);
  std::memcpy(block + Format::kScaleAt, &stored, sizeof(stored));
  for (int i = 0; i < kBlockSize; ++i) {
    blocks::Write(block, Format::Code(i),
                  ChooseCode(Format(), values[i] * inverse));
  }
  return true;
}

template <typename Format>
bool QuantizeRows(const Tensor& floats, const Tensor& stored) {
  const std::size_t per_row = floats.size(1) / kBlockSize;
  const auto* values = static_cast<const float*>(floats.data());
  auto* bytes = static_cast<std::uint8_t*>(const_cast<void*>(stored.data()));
  std::atomic<bool> fits = true;
  rt::ForEachChunk(floats.size(0), [&](std::size_t row) {
    for (std::size_t i = row * per_row; i < (row + 1) * per_row; ++i) {
      if (!QuantizeBlock<Format>(values + i * kBlockSize,
                                 bytes + i * Format::kBytes))
        fits = false;
    }
  });
  return fits;
}

// Packs the float matrix `rows`, which may be on any device.
void QuantizeInto(PackedStorage& packed, std::size_t first_row,
                  const Handle& handle, const Tensor& rows) {
  const OwnedTensor copy = Snapshot(handle, rows, Device());
  const OwnedTensor floats = Allocate(Shape(rows.shape()), DataType::kFloat32);
  functional::Cast(Handle(), Config(), copy, floats);
  const OwnedTensor stored = Allocate(
      Shape(StoredLayout(floats, packed.format()).shape()), DataType::kUInt8);
  const auto quantize = packed.format() == WeightFormat::kQ8_0
                            ? &QuantizeRows<blocks::Q8_0>
                            : &QuantizeRows<blocks::Q4_0>;
  if (!quantize(floats, stored)) {
    ThrowInvalid(
        "the weight holds a NaN, an infinity or a value too large for ",
        FindFormat(packed.format()).name, ", whose scales are float16");
  }
  packed.PackRows(stored, first_row);
}

OwnedTensor ViewAs(const PackedStorage& packed, ShapeView shape) {
  const Tensor& layout = packed.layout();
  return PlaceIn(packed,
                 Tensor(nullptr, shape, layout.dtype(), layout.device()));
}

}  // namespace

OwnedTensor Quantize(const Handle& handle, const Tensor& source,
                     WeightFormat format) {
  ValidateTensor("source", source);
  RequireReadable(handle, source);
  RequireDevice(source.device());
  if (format != WeightFormat::kQ8_0 && format != WeightFormat::kQ4_0) {
    ThrowUnsupported("weights can be quantised to q8_0 or q4_0; ",
                     FindFormat(format).name,
                     " can only be made from its blocks, as in a GGUF file");
  }
  if (!rt::IsFloat(source.dtype()))
    ThrowUnsupported("source has dtype ", source.dtype(),
                     ", but must be a float");
  const auto packed = AllocateQuantized(
      QuantizedLayout(source.shape(), format, source.device()), format);

  const Tensor experts = source.ndim() == 3 ? source : Unsqueeze(source, 0);
  const auto rows = static_cast<std::int64_t>(experts.size(1));
  const auto step = static_cast<std::int64_t>(
      AlignUp(DivideUp(kPieceSize, experts.size(2)), packed->group_size()));
  for (std::int64_t e = 0; e < static_cast<std::int64_t>(experts.size(0));
       ++e) {
    for (std::int64_t row = 0; row < rows; row += step) {
      QuantizeInto(*packed, e * rows + row, handle,
                   Slice(Select(experts, 0, e), 0, row, row + step));
    }
  }
  return ViewAs(*packed, source.shape());
}

OwnedTensor FromBlocks(const void* blocks, std::size_t bytes,
                       WeightFormat format, const Tensor::Shape& shape,
                       Device device) {
  RequireDevice(device);
  const Tensor layout = QuantizedLayout(shape, format, device);
  const Tensor stored = StoredLayout(layout, format);
  if (bytes != stored.numel()) {
    ThrowInvalid("shape ", shape, " in ", FindFormat(format).name, " takes ",
                 stored.numel(), " bytes, but ", bytes, " were given");
  }
  if (blocks == nullptr) ThrowInvalid("blocks is null");
  const auto packed = AllocateQuantized(layout, format);
  packed->PackRows(
      Tensor(const_cast<void*>(blocks), stored.shape(), stored.dtype()), 0);
  return ViewAs(*packed, shape);
}

bool HasBlocks(const Tensor& tensor) {
  return IsQuantized(tensor) && IsAllRows(tensor);
}

OwnedTensor ToBlocks(const Tensor& tensor) {
  if (!HasBlocks(tensor)) {
    ThrowInvalid(IsQuantized(tensor)
                     ? "the tensor is a view that does not have all the rows "
                       "of its quantised constant, in order"
                     : "the tensor is not quantised, so it has no blocks");
  }
  const PackedStorage& packed = PackingOf(tensor);
  const Tensor stored = StoredLayout(packed.layout(), packed.format());
  Shape shape(tensor.shape());
  shape.back() = stored.size(1);
  OwnedTensor result = Allocate(shape, DataType::kUInt8);
  packed.UnpackRows(Tensor(result.data(), stored.shape(), stored.dtype()), 0);
  return result;
}

}  // namespace infini::ops
