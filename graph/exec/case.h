#ifndef GRAPH_EXEC_CASE_H_
#define GRAPH_EXEC_CASE_H_

#include <vector>

#include "graph/ir/program.h"

namespace infini::ops::graph {

// One recording of a runner's graph, with what is known of it at all sizes.
struct Case {
  explicit Case(const Recording& recording);

  const Recording& recording;
  // Those that were declared. They decide which case runs.
  std::vector<SizeGuard> guards;
  // Those, and what its calls and views need.
  std::vector<SizeGuard> needs;
  std::vector<Extents> input_shapes;
  std::vector<Extents> output_shapes;
  std::vector<Extents> state_shapes;
  // As bytes, the caller's memory that it uses apart from its ports.
  std::vector<Tensor> read_memory;
  std::vector<Tensor> written_memory;
  bool may_fail;  // Halfway, on the contents of its inputs.
};

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_CASE_H_
