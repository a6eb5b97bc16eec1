#include "graph/file/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "eager/core/allocation.h"
#include "eager/core/throw.h"
#include "graph/inspect/json_text.h"

namespace infini::ops::graph {
namespace {

static_assert(std::endian::native == std::endian::little,
              "lengths and elements are copied as they lie in memory");

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::string_view kMetadata = "__metadata__";
constexpr rt::DataTypeMap<std::string_view> kDataTypeNames = {
    {"I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32",
     "F64", "BOOL"}};

std::string ReadHeader(const InputFile& file) {
  std::array<char, kLengthBytes + 1> start{};
  if (file.size() < start.size())
    ThrowInvalid("the file is empty or truncated: it has ", file.size(),
                 " bytes");
  file.Read(0, start.data(), start.size());
  if (start.back() != '{') ThrowInvalid("it is not a safetensors file");
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), kLengthBytes);
  if (length > kMaxHeaderBytes) {
    ThrowInvalid("the header claims ", length, " bytes; the limit is ",
                 kMaxHeaderBytes);
  }
  if (kLengthBytes + length > file.size()) {
    ThrowInvalid("the file is truncated: it has ", file.size(),
                 " bytes, but its header alone needs ", kLengthBytes + length);
  }
  std::string text(length, '\0');
  file.Read(kLengthBytes, text.data(), length);
  return text;
}

using Range = std::pair<std::size_t, std::size_t>;

Range RangeOfEntry(const Field& entry) {
  const std::vector<Field> ends = entry["data_offsets"].List(2);
  if (ends.size() != 2) entry["data_offsets"].Expect("two offsets");
  const std::size_t end = ends[1].Count(INT64_MAX);
  return {ends[0].Count(end), end};
}

}  // namespace

SafetensorsLayout::SafetensorsLayout(std::map<std::string, Tensor> tensors)
    : tensors_(std::move(tensors)) {
  // The widest elements first, so that a reader that maps finds all aligned.
  std::size_t end = 0;
  for (std::size_t width : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : tensors_) {
      if (tensor.element_size() == width)
        offsets_[name] = std::exchange(end, end + tensor.footprint().bytes());
    }
  }
}

std::string SafetensorsLayout::Header(const Metadata& metadata) const {
  JsonObject header;
  header.emplace(kMetadata, JsonObject(metadata.begin(), metadata.end()));
  for (const auto& [name, tensor] : tensors_) {
    const std::size_t begin = offsets_.at(name);
    header[name] = JsonObject{
        {"dtype", kDataTypeNames.at(tensor.dtype())},
        {"shape", ListOf(tensor.shape())},
        {"data_offsets", JsonList{begin, begin + tensor.footprint().bytes()}}};
  }
  std::string text = JsonText(header).text();
  const std::uint64_t length = AlignUp(text.size(), kLengthBytes);
  if (length > kMaxHeaderBytes) {
    ThrowUnsupported("the header would have ", length, " bytes; the limit is ",
                     kMaxHeaderBytes);
  }
  text.resize(length, ' ');
  return text.insert(0, reinterpret_cast<const char*>(&length), kLengthBytes);
}

SafetensorsHeader::SafetensorsHeader(const InputFile& file)
    : SafetensorsHeader(ReadHeader(file), file.size()) {}

SafetensorsHeader::SafetensorsHeader(const std::string& text,
                                     std::size_t file_size)
    : document_(text, "header"),
      data_begin_(kLengthBytes + text.size()),
      data_bytes_(file_size - data_begin_) {}

std::optional<Field> SafetensorsHeader::FindMetadata(
    std::string_view key) const {
  const std::optional<Field> metadata = document_.root().Find(kMetadata);
  return metadata ? metadata->Find(key) : std::nullopt;
}

std::size_t SafetensorsHeader::CountTensors() const {
  std::vector<Range> ranges;
  for (const Field& entry : document_.root().Members()) {
    if (entry.key() != kMetadata) ranges.push_back(RangeOfEntry(entry));
  }
  std::ranges::sort(ranges);
  std::size_t end = 0;
  for (const Range& range : ranges) {
    if (range.first != end) {
      ThrowInvalid(
          "the file is damaged: its tensors overlap or leave gaps: one begins "
          "at offset ",
          range.first, " instead of ", end);
    }
    end = range.second;
  }
  if (end != data_bytes_) {
    ThrowInvalid("the file is ", end > data_bytes_ ? "truncated" : "too long",
                 ": it has ", data_begin_ + data_bytes_,
                 " bytes, but its header describes ", data_begin_ + end);
  }
  return ranges.size();
}

std::optional<std::size_t> SafetensorsHeader::Locate(
    const std::string& name, const Tensor& layout) const {
  const std::optional<Field> entry = document_.root().Find(name);
  if (!entry) return std::nullopt;
  Tensor::Shape shape;
  for (const Field& size : (*entry)["shape"].List(kMaxRank))
    shape.push_back(size.Count(INT64_MAX));
  const auto [begin, end] = RangeOfEntry(*entry);
  if ((*entry)["dtype"].Text() != kDataTypeNames.at(layout.dtype()) ||
      shape != layout.shape() || end - begin != layout.footprint().bytes() ||
      end > data_bytes_) {
    ThrowInvalid("the file is damaged: its tensor ", Quote(name),
                 " is not the ", layout.dtype(), " ", layout.shape(),
                 " that the graphs need");
  }
  return data_begin_ + begin;
}

}  // namespace infini::ops::graph
