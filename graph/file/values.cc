#include "graph/file/values.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "eager/core/shapes.h"
#include "eager/dispatch/validate.h"
#include "eager/ops/checks/common.h"

namespace infini::ops::graph {
namespace {

constexpr std::size_t kMaxNameLength = 1024;
// In steps of arithmetic. Reading a size off a value costs more stack.
constexpr std::size_t kMaxDepth = 2048;
constexpr std::size_t kDepthOfMeasuring = 8;

void RequireWithinLimits(const Tensor& layout) {
  const auto is_too_large = [](std::size_t size) { return size > kMaxSize; };
  if (layout.ndim() > kMaxRank)
    ThrowInvalid("the rank is ", layout.ndim(), "; the limit is ", kMaxRank);
  if (Overflows(layout) ||
      is_too_large(layout.numel() * layout.element_size()) ||
      std::ranges::any_of(layout.shape(), is_too_large)) {
    ThrowInvalid("a ", layout.dtype(), " ", layout.shape(),
                 " is too large; the limit is 2^40 bytes");
  }
}

std::optional<std::size_t> ArgumentCountOf(ViewKind kind) {
  if (kind == ViewKind::kSlice) return 4;
  if (kind == ViewKind::kUnsqueeze) return 1;
  if (kind == ViewKind::kTranspose || kind == ViewKind::kSelect) return 2;
  return std::nullopt;
}

}  // namespace

const std::string& ReadName(const Field& field) {
  const std::string& name = field.Text();
  if (name.empty() || name.size() > kMaxNameLength ||
      name.find('\0') != std::string::npos)
    field.Expect(
        ToText("a name of 1 to ", kMaxNameLength, " bytes, without NUL"));
  return name;
}

DataType ReadDataType(const Field& field) {
  const auto& names = rt::kDataTypeToDesc.values;
  if (std::ranges::count(names, field.Text()) == 0) field.Expect("a dtype");
  return rt::DataTypeByName::at(field.Text());
}

Scalar ReadScalar(const Field& field) {
  if (field.type() != Field::Type::kObject) return field.Number();
  using Limits = std::numeric_limits<double>;
  constexpr Words<double, 3> kNotFinite = {{{Limits::infinity(), "inf"},
                                            {-Limits::infinity(), "-inf"},
                                            {Limits::quiet_NaN(), "nan"}}};
  field.AllowOnly({"float"});
  return ReadWord(kNotFinite, field["float"]);
}

Tensor ReadLayout(const Field& object, Device device) {
  Tensor::Shape shape;
  for (const Field& size : object["shape"].List(kMaxRank))
    shape.push_back(size.Count(kMaxSize));
  Tensor layout(nullptr, shape, ReadDataType(object["dtype"]), device);
  RequireWithinLimits(layout);
  return layout;
}

void ValueReader::Add(const Field& value) {
  depth_ = 0;
  const View view = Read(value);
  const Tensor& layout = view.layout;
  RequireWithinLimits(layout);
  Buffer& buffer = graph_.recording.program.buffers[view.buffer];
  if (!view.LiesWithin(buffer.bytes))
    ThrowInvalid("it reaches outside the ", buffer.bytes,
                 " bytes that it views");
  if (layout.numel() > 0 && view.offset() % layout.element_size() != 0)
    ThrowInvalid("it is not aligned to its element size: its offset is ",
                 view.offset(), ", and an element has ", layout.element_size(),
                 " bytes");
  buffer.alignment = std::max(buffer.alignment, layout.element_size());
  values_.push_back({view, depth_});
}

const ValueReader::Value& ValueReader::At(const Field& index) const {
  const std::size_t number = index.Count(INT64_MAX);
  if (number >= values_.size()) index.Expect("the number of an earlier value");
  return values_[number];
}

Extent ValueReader::ReadSize(const Field& size, std::size_t depth) {
  const SymbolicScalar number = ReadNumber(size, depth);
  if (number.integer() == nullptr) size.Expect("a size, which is an integer");
  return *number.integer();
}

SymbolicScalar ValueReader::ReadNumber(const Field& number, std::size_t depth) {
  depth_ = std::max(depth_, depth);
  if (number.type() == Field::Type::kText) {
    const NamedExtent* named = shape_env_.FindExtent(number.Text());
    if (named == nullptr) number.Expect("the name of an extent");
    return named->AsExtent();
  }
  if (number.type() != Field::Type::kList)
    return ToSymbolic(ReadScalar(number));
  const std::vector<Field> parts = number.List(3);
  if (parts.size() != 3) number.Expect("an operation and two operands");
  for (const auto& [operation, word] : kOperations) {
    if (word != parts[0].Text()) continue;
    SymbolicScalar a = ReadNumber(parts[1], depth + 1);
    return {a, operation, ReadNumber(parts[2], depth + 1)};
  }
  const Atom::Kind kind = ReadWord(kAtoms, parts[0]);
  if (kind == Atom::Kind::kAxis) return Measure(parts[1], parts[2], depth);
  const Extent a = ReadSize(parts[1], depth + 1);
  return Combine(kind, a, ReadSize(parts[2], depth + 1));
}

Extent ValueReader::Measure(const Field& index, const Field& axis,
                            std::size_t depth) {
  const Value& value = At(index);
  const std::size_t number = axis.Count(kMaxRank);
  if (number >= value.view.layout.ndim()) axis.Expect("an axis of the value");
  depth_ = std::max(depth_, depth + kDepthOfMeasuring + value.depth);
  if (depth_ > kMaxDepth)
    ThrowInvalid(
        "its sizes depend on too long a chain of other sizes: the depth is ",
        depth_, ", and the limit ", kMaxDepth);
  return shape_env_.Measure(value.view, number);
}

std::vector<Extent> ValueReader::ReadSizes(const Field& sizes) {
  std::vector<Extent> extents;
  for (const Field& size : sizes.List(kMaxRank))
    extents.push_back(ReadSize(size));
  return extents;
}

View ValueReader::Read(const Field& value) {
  const std::string& is = value["is"].Text();
  if (is == "input") return ReadInput(value);
  if (is == "state") {
    value.AllowOnly({"is", "dtype", "shape"});
    return ReadShaped(Buffer::Kind::kParameter, value);
  }
  if (is == "stored") return ReadStored(value);
  if (is == "strided") return ReadStrided(value);
  if (is != "temporary" && is != "result") return ReadDerived(value);
  value.AllowOnly({"is", "dtype", "shape"});
  if (is == "temporary") return ReadShaped(Buffer::Kind::kTemporary, value);
  return NewBuffer(Buffer::Kind::kTemporary,
                   ReadLayout(value, graph_.recording.program.device));
}

View ValueReader::NewBuffer(Buffer::Kind kind, const Tensor& layout) {
  Recording& recording = graph_.recording;
  recording.program.buffers.push_back(
      {kind, layout.footprint().bytes(), layout.device()});
  recording.bindings.emplace_back();
  return {recording.bindings.size() - 1, 0, layout};
}

View ValueReader::ReadShaped(Buffer::Kind kind, const Field& value) {
  std::vector<Extent> shape = ReadSizes(value["shape"]);
  const Shape sizes = CheckedShape(ExamplesOf(shape));
  View view =
      NewBuffer(kind, Tensor(nullptr, sizes, ReadDataType(value["dtype"]),
                             graph_.recording.program.device));
  shape_env_.allocations.push_back({view, std::move(shape)});
  return view;
}

View ValueReader::ReadInput(const Field& value) {
  value.AllowOnly({"is", "name", "dtype", "shape", "filler"});
  if (shape_env_.inputs.size() == kMaxPorts)
    ThrowInvalid("there are too many inputs; the limit is ", kMaxPorts);
  for (const Field& size : value["shape"].List()) {
    if (size.type() == Field::Type::kList) size.Expect("a size or a name");
  }
  NamedView input{ReadName(value["name"]),
                  ReadShaped(Buffer::Kind::kParameter, value)};
  shape_env_.RequireNewName(input.name);
  if (const std::optional<Field> filler = value.Find("filler")) {
    input.filler = ReadScalar(*filler);
    RequireFits("the filler", *input.filler, input.view.layout.dtype());
  }
  graph_.recording.program.parameters.push_back(input.view);
  return shape_env_.inputs.emplace_back(std::move(input)).view;
}

View ValueReader::ReadStored(const Field& value) {
  value.AllowOnly({"is", "tensor"});
  const auto found = places_.find(value["tensor"].Text());
  if (found == places_.end()) value["tensor"].Expect("the name of a tensor");
  const std::size_t place = found->second;
  // Two buffers on one memory would hide a dependency.
  if (!stored_.contains(place)) {
    const StoredTensor& stored = tensors_[place];
    const View view = NewBuffer(stored.kind == StoredTensor::Kind::kConstant
                                    ? Buffer::Kind::kConstant
                                    : Buffer::Kind::kBorrowed,
                                stored.tensor);
    graph_.tensors[view.buffer] = place;
    stored_.emplace(place, view);
  }
  return stored_.at(place);
}

View ValueReader::ReadStrided(const Field& value) {
  value.AllowOnly({"is", "of", "dtype", "shape", "strides", "offset"});
  const Value& base = At(value["of"]);
  const Tensor layout = ReadLayout(value, base.view.layout.device());
  Tensor::Strides strides;
  for (const Field& stride : value["strides"].List(kMaxRank)) {
    strides.push_back(stride.Integer());
    constexpr auto kMaxStride = static_cast<std::int64_t>(kMaxSize);
    if (strides.back() > kMaxStride || strides.back() < -kMaxStride)
      stride.Expect("a stride within 2^40");
  }
  if (strides.size() != layout.ndim())
    value["strides"].Expect("a stride for each axis");
  View view(base.view.buffer, value["offset"].Count(kMaxSize),
            layout.Restride(layout.shape(), strides));
  view.derivation = base.view.derivation;
  depth_ = base.depth;
  return view;
}

View ValueReader::ReadDerived(const Field& value) {
  const ViewKind kind = ReadWord(kViewKinds, value["is"]);
  value.AllowOnly({"is", "of", "arguments"});
  const Value& source = At(value["of"]);
  depth_ = source.depth;
  std::vector<Extent> arguments = ReadSizes(value["arguments"]);
  const std::size_t count = ArgumentCountOf(kind).value_or(arguments.size());
  if (arguments.size() != count)
    value["arguments"].Expect(ToText(count, " numbers"));
  const Tensor layout =
      ApplyView(source.view.layout, kind, ExamplesOf(arguments));
  View view(source.view.buffer, layout.address(), layout);
  view.derivation = shape_env_.derivations.size();
  shape_env_.derivations.push_back(
      {source.view, kind, std::move(arguments), view});
  return view;
}

}  // namespace infini::ops::graph
