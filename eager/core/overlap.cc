#include "eager/core/overlap.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>

namespace infini::ops {
namespace {

// An axis adds `stride` bytes, from 0 to `steps` times.
struct Term {
  std::size_t stride;
  std::size_t steps;
};

using Terms = SmallVector<Term, 2 * kMaxRank>;

void AddTerms(const Tensor& tensor, Terms& terms) {
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
    if (tensor.shape()[axis] <= 1) continue;
    terms.push_back({std::abs(tensor.strides()[axis]) * tensor.element_size(),
                     tensor.shape()[axis] - 1});
  }
  std::sort(terms.begin(), terms.end(),
            [](const Term& a, const Term& b) { return a.stride < b.stride; });
}

// Decides whether some choice of steps comes within `slack` below a target.
class SumSearch {
 public:
  SumSearch(const Terms& sorted, std::size_t slack) : reach_{slack} {
    for (const Term& term : sorted) {
      if (term.stride == 0) continue;
      if (terms_.empty() || terms_.back().stride != term.stride) {
        terms_.push_back({term.stride, 0});
        reach_.push_back(reach_.back());
      }
      terms_.back().steps += term.steps;
      reach_.back() += term.stride * term.steps;
    }
  }

  bool MayReach(std::size_t target) { return MayReach(terms_.size(), target); }

 private:
  bool MayReach(std::size_t count, std::size_t target) {
    if (target > reach_[count]) return false;
    if (count == 0 || --budget_ < 0) return true;
    const Term& term = terms_[count - 1];
    // The largest stride first: few of its multiples leave a reachable rest.
    for (std::size_t steps = std::min(term.steps, target / term.stride);;
         --steps) {
      const std::size_t rest = target - steps * term.stride;
      if (rest > reach_[count - 1]) return false;
      if (MayReach(count - 1, rest)) return true;
      if (steps == 0) return false;
    }
  }

  Terms terms_;
  // What the first i terms and the slack can add up to.
  SmallVector<std::size_t, 2 * kMaxRank + 1> reach_;
  // The problem is NP-hard; slices of one array need a handful of tries.
  int budget_ = 4096;
};

}  // namespace

bool MayShareElements(const Tensor& a, const Tensor& b) {
  if ((a.opaque() || b.opaque()) && a.storage() != b.storage()) return false;
  if (a.footprint().dense && b.footprint().dense) return true;
  // They meet if a walk up from a's first byte and one down from b's last do.
  Terms terms;
  AddTerms(a, terms);
  AddTerms(b, terms);
  return SumSearch(terms, a.element_size() + b.element_size() - 2)
      .MayReach(RangeOf(b).end - 1 - RangeOf(a).begin);
}

bool MayOverlapItself(const Tensor& tensor) {
  Terms terms;
  AddTerms(tensor, terms);
  std::size_t covered = tensor.element_size();
  for (const Term& term : terms) {
    if (term.stride < covered) return true;
    covered += term.stride * term.steps;
  }
  return false;
}

bool IsSameLayout(const Tensor& a, const Tensor& b) {
  if (a.element_size() != b.element_size() || a.shape() != b.shape()) {
    return false;
  }
  for (std::size_t axis = 0; axis < a.ndim(); ++axis) {
    if (a.shape()[axis] != 1 && a.strides()[axis] != b.strides()[axis])
      return false;
  }
  return true;
}

}  // namespace infini::ops
