// Shapes as expressions of the named extents. What is inferred here is only a
// claim: the Specializer still checks every call, and every size that the
// capturing code was told, at each real size.
#ifndef GRAPH_SHAPES_INFERENCE_H_
#define GRAPH_SHAPES_INFERENCE_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/ir/program.h"
#include "graph/shapes/shape_rules.h"

namespace infini::ops::graph {

// The recording may grow meanwhile.
class ShapeInference {
 public:
  // Stands in for a size that has no formula.
  using Measure = std::function<Extent(const View& view, std::size_t axis)>;

  ShapeInference(const Recording& recording, Measure measure);

  // Nodes come in order.
  void Add(const Node& node);
  Extents ShapeOf(const View& view);
  // With formulas in the place of measured axes, where there are any.
  Extent Resolve(const Extent& extent);

  // What the calls and views so far need of the sizes.
  SizeConditions& needs() { return needs_; }

 private:
  // The row-major tensor that fills a buffer.
  struct Whole {
    Tensor recorded;
    Extents shape;
  };

  const Whole* WholeOf(BufferId buffer);
  Extents ResolveAll(const Extents& extents);
  const Extents& Derive(std::size_t derivation);
  template <typename Rule>
  Extents Apply(const View& result, const Rule& rule);

  const Recording& recording_;
  const ShapeEnv& shape_env_;
  const Measure measure_;
  SizeConditions needs_;
  // Null for a buffer that keeps its size. Absent for one not yet met.
  std::unordered_map<BufferId, std::optional<Whole>> wholes_;
  std::unordered_map<BufferId, std::size_t> allocations_;
  std::unordered_map<std::size_t, Extents> derived_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_SHAPES_INFERENCE_H_
