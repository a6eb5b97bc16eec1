#include "graph/ir/shape_env.h"

#include <algorithm>
#include <utility>

#include "eager/core/throw.h"
#include "eager/dispatch/validate.h"
#include "graph/ir/names.h"

namespace infini::ops::graph {

const NamedExtent* ShapeEnv::FindExtent(std::string_view name) const {
  const auto found = std::ranges::find(extents, name, &NamedExtent::name);
  return found != extents.end() ? &*found : nullptr;
}

const NamedExtent& ShapeEnv::AddExtent(NamedExtent extent) {
  if (extent.name.empty() || extent.name == "?")
    ThrowInvalid("'", extent.name,
                 "' is not a valid name for an extent; use any but '' and '?'");
  if (extents.size() == kMaxExtents)
    ThrowUnsupported("a graph can have at most ", kMaxExtents,
                     " named extents, and this has ", ListNames(extents),
                     " already; give '", extent.name, "' a fixed size");
  return extents.emplace_back(std::move(extent));
}

Extent ShapeEnv::Measure(const View& view, std::size_t axis) {
  measured.push_back(view);
  return {static_cast<std::int64_t>(view.layout.shape()[axis]),
          std::make_shared<Expression>(
              Expression{.kind = Expression::Kind::kAxis,
                         .text = ToText("size#", measured.size()),
                         .owner = owner,
                         .index = measured.size() - 1,
                         .axis = axis})};
}

const NamedView* ShapeEnv::FindPort(BufferId buffer) const {
  for (const auto* ports : {&inputs, &outputs, &states}) {
    for (const NamedView& port : *ports) {
      if (port.view.buffer == buffer) return &port;
    }
  }
  return nullptr;
}

void ShapeEnv::RequireNewName(std::string_view name) const {
  if (name.empty()) ThrowInvalid("the name is empty");
  for (const auto* ports : {&inputs, &outputs, &states}) {
    if (std::ranges::count(*ports, name, &NamedView::name) > 0)
      ThrowInvalid("the graph has a tensor named '", name,
                   "' already; choose another name");
  }
}

void ValidateState(const Tensor& tensor) {
  ValidateTensor("the state", tensor);
  RequireNoPlaceholder("the state", tensor);
  if (tensor.storage() != nullptr && !tensor.storage()->writable())
    ThrowInvalid(
        "the state is a constant or read-only; pass a writable tensor");
}

}  // namespace infini::ops::graph
