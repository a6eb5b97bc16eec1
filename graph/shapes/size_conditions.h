#ifndef GRAPH_SHAPES_SIZE_CONDITIONS_H_
#define GRAPH_SHAPES_SIZE_CONDITIONS_H_

#include <vector>

#include "graph/ir/polynomial.h"

namespace infini::ops::graph {

// The conditions that a graph puts on its sizes, as far as they can be told
// from its shapes. They are shown to users, and word the refusal of a size.
class SizeConditions {
 public:
  // Drops one that is known, always holds, or cannot be evaluated from names.
  void Add(const Extent& left, SizeGuard::Relation relation,
           const Extent& right);
  void AtLeast(const Extent& size, const Extent& least) {
    Add(size, SizeGuard::Relation::kAtLeast, least);
  }
  void Equal(const Extent& a, const Extent& b) {
    Add(a, SizeGuard::Relation::kEqual, b);
  }

  // Without those that another implies.
  const std::vector<SizeGuard>& list() const { return list_; }

 private:
  std::vector<SizeGuard> list_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_SHAPES_SIZE_CONDITIONS_H_
