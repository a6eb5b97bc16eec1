#ifndef GRAPH_EXEC_INTERFACE_H_
#define GRAPH_EXEC_INTERFACE_H_

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/ir/program.h"
#include "infini/runner.h"

namespace infini::ops::graph {

// What a runner takes and gives, and to which sizes it pads. It never changes.
struct Interface {
  // Throws for buckets that the graph cannot be padded to.
  Interface(const Recording& recording, const RunnerOptions& options);

  std::size_t BucketOf(std::string_view extent, std::size_t size) const;

  // Throws if the tensors do not match the inputs, or one another.
  Sizes SizesOf(Span<Tensor> tensors) const;
  // Throws for an unknown extent, and unless `partial` for a missing one.
  Sizes Complete(const Sizes& sizes, bool partial) const;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> states;
  Sizes captured;
  std::string batch_extent;
  std::string obstacle_to_batching;
  // The extents that are padded. Each list is sorted.
  std::map<std::string, std::vector<std::size_t>, std::less<>> buckets;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_INTERFACE_H_
