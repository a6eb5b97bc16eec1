// What each operator does with the padded axes of its inputs.
#ifndef GRAPH_BUCKETS_PAD_RULES_H_
#define GRAPH_BUCKETS_PAD_RULES_H_

#include <vector>

#include "graph/buckets/padded_view.h"
#include "graph/program.h"

namespace infini::ops::graph {

// `views` has one for each access of `node`. This fills in those that it
// writes, or refuses if padding could reach a real element. With `by_rows`, a
// row may depend neither on its place nor on any other row.
void FollowNode(const Node& node, std::vector<PaddedView>& views, bool by_rows);

}  // namespace infini::ops::graph

#endif  // GRAPH_BUCKETS_PAD_RULES_H_
