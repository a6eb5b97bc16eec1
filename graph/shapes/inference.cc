#include "graph/shapes/inference.h"

#include <algorithm>
#include <utility>

#include "graph/ir/traits.h"
#include "graph/shapes/view_rules.h"
#include "infini/ops/error.h"

namespace infini::ops::graph {

ShapeInference::ShapeInference(const Recording& recording, Measure measure)
    : recording_(recording),
      shape_env_(recording.shape_env),
      measure_(std::move(measure)) {}

Extent ShapeInference::Resolve(const Extent& extent) {
  if (!HasMeasuredAxis(extent)) return extent;
  try {
    return Substitute(extent, [&](const Atom& leaf) {
      if (leaf.kind == Atom::Kind::kName)
        return shape_env_.FindExtent(leaf.name)->AsExtent();
      // A copy, since the list may grow.
      return ShapeOf(View(shape_env_.measured.at(leaf.index)))[leaf.axis];
    });
  } catch (const Error&) {
    return extent;  // The formula would be too long.
  }
}

Extents ShapeInference::ResolveAll(const Extents& extents) {
  Extents resolved;
  resolved.reserve(extents.size());
  for (const Extent& extent : extents) resolved.push_back(Resolve(extent));
  return resolved;
}

const ShapeInference::Whole* ShapeInference::WholeOf(BufferId buffer) {
  for (std::size_t i = allocations_.size(); i < shape_env_.allocations.size();
       ++i)
    allocations_[shape_env_.allocations[i].view.buffer] = i;
  if (!wholes_.contains(buffer)) {
    std::optional<Whole> whole;
    if (allocations_.contains(buffer)) {
      const Allocation& stated = shape_env_.allocations[allocations_[buffer]];
      whole.emplace(Whole{stated.view.layout, ResolveAll(stated.shape)});
      for (const Extent& size : whole->shape) needs_.AtLeast(size, 0);
    }
    wholes_.emplace(buffer, std::move(whole));
  }
  const std::optional<Whole>& whole = wholes_.at(buffer);
  return whole ? &*whole : nullptr;
}

// An axis is measured if the rule gives up on it.
template <typename Rule>
Extents ShapeInference::Apply(const View& result, const Rule& rule) {
  PartialShape inferred;
  try {
    inferred = rule();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): too long a formula.
  }
  const Dims sizes(result.layout.shape());
  if (inferred.size() != sizes.size()) inferred.assign(sizes.size(), {});
  Extents shape;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    const std::optional<Extent>& size = inferred[axis];
    shape.push_back(size && size->example() == sizes[axis]
                        ? *size
                        : measure_(result, axis));
  }
  return shape;
}

const Extents& ShapeInference::Derive(std::size_t derivation) {
  for (const std::size_t index : shape_env_.ChainTo(derivation, derived_)) {
    const Derivation& step = shape_env_.derivations[index];
    const Extents source = ShapeOf(step.source);
    const Extents arguments = ResolveAll(step.arguments);
    derived_.emplace(
        index, Apply(step.result, [&] {
          return ToPartial(ShapeOfView(source, step.kind, arguments, needs_));
        }));
  }
  return derived_.at(derivation);
}

Extents ShapeInference::ShapeOf(const View& view) {
  const Whole* whole = WholeOf(view.buffer);
  if (view.derivation != View::kNotDerived) {
    const Derivation& step = shape_env_.derivations[view.derivation];
    if (IsSameTensor(view.layout, step.result.layout))
      return Derive(view.derivation);
  } else if (whole != nullptr && IsSameTensor(view.layout, whole->recorded)) {
    return whole->shape;
  }
  const Dims sizes(view.layout.shape());
  return {sizes.begin(), sizes.end()};
}

void ShapeInference::Add(const Node& node) {
  std::vector<const Access*> open;
  for (const Access& access : node.accesses) {
    const bool is_new = !wholes_.contains(access.view.buffer);
    if (WholeOf(access.view.buffer) == nullptr && is_new &&
        DefinesShape(recording_, access))
      open.push_back(&access);
  }
  SymbolicCall call{node, {}, {}, needs_};
  for (const Access& access : node.accesses)
    call.shapes.push_back(ShapeOf(access.view));
  for (SymbolicArgument argument : node.symbolic) {
    if (const Extent* integer = argument.value.integer())
      argument.value = Resolve(*integer);
    call.numbers.push_back(std::move(argument));
  }
  for (const Access& access : node.accesses) {
    if (std::ranges::count(open, &access) > 0) {
      wholes_[access.view.buffer].emplace(
          Whole{access.view.layout, Apply(access.view, [&] {
                  return ShapeOfResult(call, access, shape_env_);
                })});
    }
  }
}

}  // namespace infini::ops::graph
