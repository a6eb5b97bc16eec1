#include "graph/ir/program.h"

#include <type_traits>
#include <utility>

#include "eager/core/throw.h"

namespace infini::ops::graph {
namespace {

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace

Argument ToArgument(const Attribute& attribute) {
  return std::visit(
      Overloaded{[](const TensorList&) -> Argument { return Span<Tensor>(); },
                 [](const std::string& text) -> Argument {
                   return std::string_view(text);
                 },
                 [](const auto& value) { return ops::ToArgument(value); }},
      attribute);
}

std::vector<Nodes> SplitAt(Nodes nodes, Tie tie) {
  std::vector<Nodes> parts;
  for (const Node& node : nodes) {
    if (parts.empty() || node.tie < tie) parts.emplace_back(&node, 0);
    parts.back() = {parts.back().data(), parts.back().size() + 1};
  }
  return parts;
}

Attribute ToAttribute(const Argument& argument) {
  return std::visit(
      Overloaded{
          [](const Tensor*) -> Attribute { return std::monostate(); },
          [](Span<Tensor>) -> Attribute { return TensorList(); },
          [](std::string_view text) -> Attribute { return std::string(text); },
          [](Span<std::int64_t> list) -> Attribute {
            return std::vector(list.begin(), list.end());
          },
          []<typename T>(T value) {
            return Attribute(std::in_place_type<T>, value);
          }},
      argument);
}

void SetNumber(Node& node, const SymbolicArgument& argument,
               const Scalar& value) {
  const char* name = node.op->parameters[argument.parameter].name;
  const auto integer = [&] {
    if (!value.is_integer())
      ThrowInvalid(name, " is ", argument.value.ToString(),
                   ", but must be an integer");
    return value.Visit(
        [](auto number) { return static_cast<std::int64_t>(number); });
  };
  Attribute& attribute = node.attributes[argument.parameter];
  auto* list = std::get_if<std::vector<std::int64_t>>(&attribute);
  if (list != nullptr && argument.item < list->size()) {
    (*list)[argument.item] = integer();
  } else if (auto* whole = std::get_if<std::int64_t>(&attribute)) {
    *whole = integer();
  } else if (auto* real = std::get_if<double>(&attribute)) {
    *real = value.ToDouble();
  } else if (auto* scalar = std::get_if<Scalar>(&attribute)) {
    *scalar = value;
  } else {
    ThrowInvalid(name, " is not given as a number, so it cannot be ",
                 argument.value.ToString());
  }
}

SymbolicScalar ToSymbolic(const Scalar& number) {
  return number.Visit([]<typename T>(T value) {
    if constexpr (std::is_integral_v<T>) {
      if (std::in_range<std::int64_t>(value))
        return SymbolicScalar(Extent(static_cast<std::int64_t>(value)));
    }
    return SymbolicScalar(static_cast<double>(value));
  });
}

void CheckNode(const Node& node, Results results) {
  const NodeArguments arguments(node,
                                [](const View& view) { return view.layout; });
  node.op->check(Call(*node.op, arguments.get()), results);
}

Tensor Binding::Locate(const View& view) const {
  const ByteRange range = RangeOf(view.At(address));
  const Storage* found = nullptr;
  for (const auto& owner : owners) {
    // Of two imports of one array, only the writable one can serve every use.
    if (owner->constant() || (RangeOf(*owner).Contains(range) &&
                              (found == nullptr || owner->writable())))
      found = owner.get();
  }
  return view.At(address, found);
}

std::vector<const Recording*> Recording::Cases() const {
  std::vector<const Recording*> cases = {this};
  for (const auto& other : other_cases) cases.push_back(other.get());
  return cases;
}

SmallVector<BufferId> Recording::BuffersOf(const Tensor& tensor) const {
  if (tensor.opaque() ||
      (tensor.storage() != nullptr && tensor.storage()->constant())) {
    ThrowInvalid(
        "the tensor is a constant or a temporary, not a buffer of the "
        "caller's; pass a plain tensor that the capture used");
  }
  SmallVector<BufferId> found;
  for (BufferId id = 0; id < bindings.size(); ++id) {
    const Buffer& buffer = program.buffers[id];
    if (buffer.kind == Buffer::Kind::kBorrowed &&
        buffer.device == tensor.device() &&
        bindings[id].RangeFor(buffer).Intersects(RangeOf(tensor))) {
      found.push_back(id);
    }
  }
  if (found.empty() && tensor.numel() > 0) {
    ThrowInvalid(
        "the graph did not record this tensor; name the one that was used "
        "during the capture");
  }
  return found;
}

NodeArguments::NodeArguments(const Node& node, const Locate& locate) {
  arguments_.reserve(node.attributes.size());
  for (const Attribute& attribute : node.attributes)
    arguments_.push_back(ToArgument(attribute));
  tensors_.reserve(node.accesses.size());
  Span<Tensor> list;
  for (const Access& access : node.accesses) {
    const Tensor& tensor = tensors_.emplace_back(locate(access.view));
    if (access.slot <= arguments_.size()) {
      arguments_[access.slot - 1] = &tensor;
    } else {
      list = {&tensor - list.size(), list.size() + 1};
    }
  }
  for (Argument& argument : arguments_) {
    if (std::holds_alternative<Span<Tensor>>(argument)) argument = list;
  }
}

}  // namespace infini::ops::graph
