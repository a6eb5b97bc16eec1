#include "graph/ir/program.h"

#include <type_traits>

#include "eager/core/throw.h"

namespace infini::ops::graph {
namespace {

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

Argument ToArgument(const Attribute& attribute) {
  return std::visit(
      Overloaded{[](const TensorList&) -> Argument { return Span<Tensor>(); },
                 [](const std::string& text) -> Argument {
                   return std::string_view(text);
                 },
                 [](const auto& value) { return ops::ToArgument(value); }},
      attribute);
}

}  // namespace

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
