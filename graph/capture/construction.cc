// The recorder's part in constructing a graph with named extents.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <limits>

#include "eager/core/backend.h"
#include "eager/core/shapes.h"
#include "eager/dispatch/validate.h"
#include "eager/ops/checks/common.h"
#include "graph/capture/placeholders.h"
#include "graph/capture/recorder.h"

namespace infini::ops::graph {
namespace {

// Primes, so that no two are equal or divide evenly by chance.
constexpr std::size_t kExamples[kMaxExtents][2] = {{11, 13}, {17, 19}, {23, 29},
                                                   {31, 37}, {41, 43}, {47, 53},
                                                   {59, 61}, {67, 71}};

std::atomic<std::uint64_t> last_owner = 0;

// At least one of `extents` is symbolic.
[[noreturn]] void ThrowForeignExtent(Span<Extent> extents) {
  const auto symbolic = std::ranges::find(extents, false, &Extent::is_fixed);
  ThrowInvalid("the extent ", symbolic->ToString(),
               " belongs to another graph; name the extent in this one");
}

}  // namespace

Extent Recorder::NameExtent(std::string_view name, Span<std::size_t> examples) {
  const auto lock = LockOpen();
  ShapeEnv& shape_env = recording_.shape_env;
  if (const NamedExtent* known = shape_env.FindExtent(name)) {
    if (!examples.empty())
      ThrowInvalid("the examples of '", name,
                   "' must be given before its first use");
    return ExtentNamed(name, known->example);
  }
  if (examples.empty())
    examples = kExamples[shape_env.extents.size() % kMaxExtents];
  // An extent of 1 would broadcast against anything.
  if (examples.size() != 2 || examples[0] == examples[1] ||
      std::ranges::min(examples) < 2 ||
      std::ranges::max(examples) > std::numeric_limits<std::int32_t>::max()) {
    ThrowInvalid("the examples of '", name, "' are ", examples,
                 ", but must be two different sizes from 2 to 2^31 - 1");
  }
  const NamedExtent& extent =
      shape_env.AddExtent({std::string(name), examples[0], examples[1]});
  if (!rehearsal_) {
    shape_env.owner = ++last_owner;
    rehearsal_.emplace(recording_, Sizes());
    for (const Node& node : recording_.program.nodes)
      rehearsal_->Specialize(node);
  }
  rehearsal_->Define(extent.name, examples[1]);
  return ExtentNamed(name, extent.example);
}

OwnedTensor Recorder::NewShaped(Buffer::Kind kind, Span<Extent> shape,
                                DataType dtype, Device device) {
  RequireDevice(device);
  const Shape examples = CheckedShape(ExamplesOf(shape));
  if (!rehearsal_ && !std::ranges::all_of(shape, &Extent::is_fixed))
    ThrowForeignExtent(shape);
  OwnedTensor tensor =
      NewPlaceholder(kind, Tensor(nullptr, examples, dtype, device));
  ValidateTensor("the tensor", tensor);
  const View view = ViewOf("the tensor", tensor);
  recording_.shape_env.allocations.push_back(
      {view, {shape.begin(), shape.end()}});
  Rehearse([&](Specializer& specializer) { specializer.Specialize(view); });
  return tensor;
}

OwnedTensor Recorder::NewTemporary(Span<Extent> shape, DataType dtype,
                                   Device device) {
  const auto lock = LockOpen();
  return NewShaped(Buffer::Kind::kTemporary, shape, dtype, device);
}

OwnedTensor Recorder::AddInput(std::string_view name, Span<Extent> shape,
                               DataType dtype, Device device,
                               const std::optional<Scalar>& filler) {
  const auto lock = LockOpen();
  recording_.shape_env.RequireNewName(name);
  if (filler) RequireFits("the filler", *filler, dtype);
  for (const Extent& extent : shape) {
    if (!extent.is_fixed() &&
        extent.expression()->kind != Expression::Kind::kName)
      ThrowInvalid("input '", name, "' has an axis of size ", extent.ToString(),
                   ", but each must be a fixed size or one named extent; give "
                   "that axis a name of its own");
  }
  OwnedTensor input = NewShaped(Buffer::Kind::kParameter, shape, dtype, device);
  const View& view =
      recording_.program.parameters.emplace_back(ViewOf("the input", input));
  recording_.shape_env.inputs.push_back({std::string(name), view, filler});
  return input;
}

void Recorder::AddOutput(const Tensor& tensor, std::string_view name) {
  ValidateTensor("the output", tensor);
  const auto lock = LockOpen();
  recording_.shape_env.RequireNewName(name);
  recording_.shape_env.outputs.push_back(
      {std::string(name), ViewOf("the output", tensor)});
}

void Recorder::AddState(const Tensor& tensor, std::string_view name) {
  ValidateState(tensor);
  const auto lock = LockOpen();
  recording_.shape_env.RequireNewName(name);
  recording_.shape_env.states.push_back(
      {std::string(name), ViewOf("the state", tensor)});
}

// What the two examples suggest is only a guess, which each size must confirm.
Extent Recorder::ExtentOf(const View& view, std::size_t axis,
                          std::size_t other_size) {
  ShapeEnv& shape_env = recording_.shape_env;
  const std::size_t size = view.layout.shape()[axis];
  const auto named =
      std::ranges::find_if(shape_env.extents, [&](const NamedExtent& extent) {
        return extent.example == size && extent.other_example == other_size;
      });
  // x[:, :512] is all of x at the examples, and x[:, 512:] is empty.
  const bool is_input =
      view.derivation == View::kNotDerived &&
      recording_.program.buffers[view.buffer].kind == Buffer::Kind::kParameter;
  const bool may_mislead =
      !is_input && (clamped_.contains({size, other_size}) ||
                    (size == 0 && !clamped_.empty()));
  if (!may_mislead &&
      (size == other_size || named != shape_env.extents.end())) {
    Extent guess = size == other_size ? Extent(static_cast<std::int64_t>(size))
                                      : ExtentNamed(named->name, size);
    shape_env.assumptions.push_back({view, axis, guess});
    return guess;
  }
  return shape_env.Measure(view, axis);
}

void Recorder::NoteIfClamped(const Derivation& slice,
                             Specializer& specializer) {
  const std::size_t axis =
      ResolveAxis(slice.arguments[0].example(), slice.source.layout.ndim());
  const std::size_t size = slice.source.layout.shape()[axis];
  const std::size_t other =
      specializer.Specialize(slice.source).layout.shape()[axis];
  const auto end = static_cast<std::int64_t>(std::max(size, other));
  for (const Extent& bound : {slice.arguments[1], slice.arguments[2]}) {
    const std::int64_t at = bound.example();
    const bool is_open = at == INT64_MAX || at <= -INT64_MAX;
    if (size != other && bound.is_fixed() && !is_open && std::abs(at) >= end)
      clamped_.emplace(size, other);
  }
}

std::vector<Extent> Recorder::ShapeOf(const Tensor& tensor) {
  const auto lock = LockOpen();
  const Dims sizes(tensor.shape());
  std::vector<Extent> shape(sizes.begin(), sizes.end());
  if (!tensor.opaque() || tensor.storage()->constant()) return shape;
  Rehearse([&](Specializer& specializer) {
    const View view = ViewOf("the tensor", tensor);
    const View other = specializer.Specialize(view);
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = ExtentOf(view, axis, other.layout.shape()[axis]);
  });
  return shape;
}

OwnedTensor Recorder::TakeView(const Tensor& tensor, ViewKind kind,
                               Span<Extent> arguments) {
  ValidateTensor("the tensor", tensor);
  const Tensor result =
      ApplyView(Underlying(tensor), kind, ExamplesOf(arguments));
  const bool is_fixed = std::ranges::all_of(arguments, &Extent::is_fixed);
  if (is_fixed && tensor.storage() != nullptr && tensor.storage()->constant())
    return OwnedTensor(result);

  const auto lock = LockOpen();
  if (!is_fixed && !rehearsal_) ThrowForeignExtent(arguments);
  const View source = ViewOf("the tensor", tensor);
  // A view of the caller's memory stays usable outside, unless its size varies.
  const Storage* root = result.storage();
  const ByteRange range = root != nullptr ? RangeOf(*root) : RangeOf(tensor);
  const auto derived =
      is_fixed && !tensor.opaque()
          ? std::make_shared<Derived>(
                root != nullptr ? root->kind() : Storage::Kind::kWritable,
                reinterpret_cast<void*>(range.begin), range.size())
          : std::make_shared<Derived>(Storage::Kind::kPlaceholder, nullptr,
                                      SIZE_MAX);
  std::vector<Derivation>& derivations = recording_.shape_env.derivations;
  derived->recorder = weak_from_this();
  derived->derivation = derivations.size();
  derived->buffer = source.buffer;
  derived->buffer_address = tensor.address() - source.offset();
  if (root != nullptr) derived->root = root->shared_from_this();

  OwnedTensor view(WithStorage(result, derived.get()));
  derivations.push_back({source,
                         kind,
                         {arguments.begin(), arguments.end()},
                         ViewOf("the view", view)});
  Rehearse([&](Specializer& specializer) {
    specializer.Specialize(derivations.back().result);
    if (kind == ViewKind::kSlice)
      NoteIfClamped(derivations.back(), specializer);
  });
  return view;
}

void Recorder::NoteViewOrCopy(const Tensor& source, const Tensor& result) {
  const auto lock = LockOpen();
  recording_.shape_env.choices.push_back({ViewOf("the tensor", source),
                                          ViewOf("the result", result),
                                          recording_.program.nodes.size()});
}

}  // namespace infini::ops::graph
