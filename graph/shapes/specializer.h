#ifndef GRAPH_SHAPES_SPECIALIZER_H_
#define GRAPH_SHAPES_SPECIALIZER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/ir/program.h"
#include "infini/runner.h"

namespace infini::ops::graph {

// Specialises a recording to other sizes of its named extents. It takes each
// view again, infers the shapes of results and repeats each call's check. The
// recording may grow meanwhile.
class Specializer {
 public:
  // An extent that `sizes` lacks keeps its captured size.
  Specializer(const Recording& recording, Sizes sizes);
  Specializer(const Specializer&) = delete;
  Specializer& operator=(const Specializer&) = delete;

  void Define(const std::string& extent, std::size_t size) {
    sizes_[extent] = size;
  }
  // Such as "with batch = 4, seq = 9".
  std::string DescribeSizes() const;

  std::int64_t Evaluate(const Extent& extent);
  Dims EvaluateAll(const std::vector<Extent>& extents);
  View Specialize(const View& view);
  // Nodes come in order.
  Node Specialize(const Node& node);

  // The whole recording, as a function from its inputs to its outputs.
  // States with named extents follow the inputs as parameters.
  Recording SpecializeAll();

 private:
  // The row-major tensor that fills a buffer, as captured and now.
  struct Whole {
    Tensor recorded;
    Tensor specialized;
  };

  const Whole* WholeOf(BufferId buffer);
  Extent ValueOf(const Atom& leaf);
  View Derive(std::size_t derivation);
  Node SpecializeViews(const Node& recorded);
  void InferResults(const Node& recorded,
                    const std::vector<const Access*>& open);
  void CheckAssumption(const Assumption& assumption);
  Node SpecializeOrBlameAssumption(const Node& recorded);

  const Recording& recording_;
  const ShapeEnv& shape_env_;
  Sizes sizes_;
  const LeafValues values_ = [this](const Atom& leaf) { return ValueOf(leaf); };
  // Null for a buffer that keeps its size. Absent for one not yet met.
  std::unordered_map<BufferId, std::optional<Whole>> wholes_;
  std::unordered_map<BufferId, std::size_t> allocations_;
  std::unordered_map<std::size_t, View> derived_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_SHAPES_SPECIALIZER_H_
