#include "graph/shapes/guards.h"

#include <cstdint>
#include <set>

#include "eager/core/throw.h"

namespace infini::ops::graph {
namespace {

bool Holds(const SizeGuard& guard, const Sizes& sizes) {
  try {
    return Substitute(guard,
                      [&](const Atom& leaf) -> Extent {
                        return static_cast<std::int64_t>(sizes.at(leaf.name));
                      })
        .HoldsAtExample();
  } catch (const Error&) {
    return false;  // It overflows, or divides by zero.
  }
}

}  // namespace

std::vector<SizeGuard> GuardsOf(const ShapeEnv& shape_env) {
  std::vector<SizeGuard> guards;
  for (const NamedExtent& extent : shape_env.extents) {
    for (const SizeGuard& guard : extent.Guards()) guards.push_back(guard);
  }
  guards.insert(guards.end(), shape_env.guards.begin(), shape_env.guards.end());
  return guards;
}

const SizeGuard* FindFailedGuard(const std::vector<SizeGuard>& guards,
                                 const Sizes& sizes) {
  for (const SizeGuard& guard : guards) {
    if (!HasMeasuredAxis(guard.difference()) && !Holds(guard, sizes))
      return &guard;
  }
  return nullptr;
}

std::string DescribeFailure(const std::vector<const SizeGuard*>& guards,
                            const Sizes& sizes) {
  std::set<std::string> names;
  std::set<std::string> seen;
  std::string needed;
  for (const SizeGuard* guard : guards) {
    ForEachLeaf(guard->difference(),
                [&](const Atom& leaf) { names.insert(leaf.name); });
    if (seen.insert(guard->ToString()).second)
      needed += (needed.empty() ? "" : " or ") + guard->ToString();
  }
  std::string text;
  for (const std::string& name : names)
    text += ToText(text.empty() ? "" : " and ", name, " is ", sizes.at(name));
  return ToText(text, ", but this graph needs ", needed);
}

void RequireGuards(const std::vector<SizeGuard>& guards, const Sizes& sizes) {
  if (const SizeGuard* failed = FindFailedGuard(guards, sizes))
    ThrowInvalid(DescribeFailure({failed}, sizes));
}

}  // namespace infini::ops::graph
