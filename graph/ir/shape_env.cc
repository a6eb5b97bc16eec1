#include "graph/ir/shape_env.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "eager/core/throw.h"
#include "eager/dispatch/validate.h"
#include "graph/ir/names.h"

namespace infini::ops::graph {

std::size_t NamedExtent::AnotherSize() const {
  if (other_example) return *other_example;
  const auto size = static_cast<std::int64_t>(example);
  const std::int64_t step = range.multiple_of;
  if (size <= range.max - step) return size + step;
  return size - step >= std::max<std::int64_t>(range.min, 1) ? size - step
                                                             : size;
}

std::vector<SizeGuard> NamedExtent::Guards() const {
  using Relation = SizeGuard::Relation;
  const Extent size =
      ExtentNamed(name, example);  // With its range, they would vanish.
  if (range.min == range.max) return {{size, Relation::kEqual, range.min}};
  std::vector<SizeGuard> guards;
  if (range.min > 0) guards.emplace_back(size, Relation::kAtLeast, range.min);
  if (range.max < INT64_MAX)
    guards.emplace_back(size, Relation::kAtMost, range.max);
  if (range.multiple_of > 1)
    guards.emplace_back(size % range.multiple_of, Relation::kEqual, 0);
  return guards;
}

void ValidateRange(std::string_view name, const ExtentRange& range) {
  constexpr std::int64_t kLimit = std::numeric_limits<std::int32_t>::max();
  const auto [min, max, multiple_of] = range;
  if (min < 0 || min > kLimit || multiple_of < 1 || multiple_of > kLimit) {
    ThrowInvalid("'", name, "' has min ", min, " and multiple_of ", multiple_of,
                 ", but they must be at least 0 and 1, and below 2^31");
  }
  if (max / multiple_of * multiple_of < std::max<std::int64_t>(min, 1)) {
    ThrowInvalid("'", name, "' could have no size above 0: none from ", min,
                 " to ", max, " is a multiple of ", multiple_of);
  }
}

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
  ValidateRange(extent.name, extent.range);
  const auto [min, max, multiple_of] = extent.range;
  for (const std::size_t size :
       {extent.example, extent.other_example.value_or(extent.example)}) {
    if (std::cmp_less(size, min) || std::cmp_greater(size, max) ||
        size % multiple_of != 0) {
      ThrowInvalid("'", extent.name, "' has the example ", size,
                   ", which is outside its range");
    }
  }
  return extents.emplace_back(std::move(extent));
}

Extent ShapeEnv::Measure(const View& view, std::size_t axis) {
  const auto size = static_cast<std::int64_t>(view.layout.shape()[axis]);
  measured.push_back(view);
  return FromAtom({.kind = Atom::Kind::kAxis,
                   .example = size,
                   .owner = owner,
                   .index = measured.size() - 1,
                   .axis = axis});
}

void ShapeEnv::RequireOwn(const Extent& extent) const {
  ForEachLeaf(extent, [&](const Atom& leaf) {
    const NamedExtent* named = FindExtent(leaf.name);
    const bool is_own =
        leaf.kind == Atom::Kind::kAxis
            ? leaf.owner == owner
            : named != nullptr &&
                  IsSame(named->AsExtent(),
                         leaf.range.multiple_of * FromAtom(leaf));
    if (!is_own) {
      ThrowInvalid("the extent ", extent.ToString(),
                   " belongs to another graph; name the extent in this one");
    }
  });
}

const Allocation* ShapeEnv::FindAllocation(BufferId buffer) const {
  const auto found = std::ranges::find(
      allocations, buffer,
      [](const Allocation& each) { return each.view.buffer; });
  return found != allocations.end() ? &*found : nullptr;
}

bool ShapeEnv::IsSized(const NamedView& state) const {
  return FindAllocation(state.view.buffer) != nullptr;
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
