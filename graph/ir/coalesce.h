// Buffers whose memory overlaps become one, so that from then on two views
// share bytes only if they share a buffer.
#ifndef GRAPH_IR_COALESCE_H_
#define GRAPH_IR_COALESCE_H_

#include <cstddef>
#include <vector>

#include "graph/ir/program.h"

namespace infini::ops::graph {

// Where a buffer lies in its group. Groups are numbered as they first appear.
struct Placement {
  BufferId group;
  std::size_t offset;

  bool operator==(const Placement&) const = default;
};

std::vector<Placement> GroupByOverlap(const std::vector<Buffer>& buffers,
                                      const std::vector<Binding>& bindings);

// The same program, with one buffer for each group.
Program Coalesce(Program program, const std::vector<Placement>& placements);

}  // namespace infini::ops::graph

#endif  // GRAPH_IR_COALESCE_H_
