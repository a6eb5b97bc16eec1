// What each operator does with the padded axes of its inputs.
#ifndef GRAPH_SHAPES_PAD_RULES_H_
#define GRAPH_SHAPES_PAD_RULES_H_

#include <cstddef>
#include <vector>

#include "graph/ir/program.h"
#include "graph/shapes/padded_view.h"

namespace infini::ops::graph {

// An input of indices into a padded axis. The graph would accept those that
// name padding, so they must be checked before it runs.
struct IndexLimit {
  bool operator==(const IndexLimit&) const = default;

  std::size_t input;
  std::size_t limit;
};

// `views` has one for each access of `node`. This fills in those that it
// writes, or throws if padding could reach a real element. With `by_rows`, a
// row may depend neither on its index nor on any other row.
void FollowNode(const Node& node, std::vector<PaddedView>& views, bool by_rows,
                std::vector<IndexLimit>& limits);

}  // namespace infini::ops::graph

#endif  // GRAPH_SHAPES_PAD_RULES_H_
