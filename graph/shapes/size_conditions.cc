#include "graph/shapes/size_conditions.h"

#include <algorithm>

#include "infini/ops/error.h"

namespace infini::ops::graph {
namespace {

// More would be of no use to a reader, and each is compared with all others.
constexpr std::size_t kMaxConditions = 64;

bool Implies(const SizeGuard& a, const SizeGuard& b) {
  if (a.relation() != b.relation()) return false;
  return a.relation() == SizeGuard::Relation::kAtLeast
             ? IsNonNegative(b.difference() - a.difference())
             : IsSame(a.difference(), b.difference());
}

}  // namespace

void SizeConditions::Add(const Extent& left, SizeGuard::Relation relation,
                         const Extent& right) {
  if ((left.is_fixed() && right.is_fixed()) || list_.size() == kMaxConditions)
    return;
  try {
    const SizeGuard guard(left, relation, right);
    const auto implies_it = [&](const SizeGuard& known) {
      return Implies(known, guard);
    };
    if (guard.Decide() || HasMeasuredAxis(guard.difference()) ||
        std::ranges::any_of(list_, implies_it))
      return;
    std::vector<SizeGuard> kept;
    for (const SizeGuard& known : list_) {
      if (!Implies(guard, known)) kept.push_back(known);
    }
    kept.push_back(guard);
    list_.swap(kept);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): too long to show.
  }
}

}  // namespace infini::ops::graph
