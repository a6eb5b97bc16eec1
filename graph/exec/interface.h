#ifndef GRAPH_EXEC_INTERFACE_H_
#define GRAPH_EXEC_INTERFACE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/exec/case.h"
#include "graph/ir/program.h"
#include "infini/runner.h"

namespace infini::ops::graph {

// A size for each extent, by number.
using SizeList = SmallVector<std::size_t>;

// What a runner takes and gives, and to which sizes it pads. It never changes.
struct Interface {
  static constexpr std::size_t kFixed = SIZE_MAX;

  // An input, or a state with named extents: what each run gives an exec.
  struct Argument {
    const Port* port;
    std::vector<std::size_t> extents;  // For each axis, a number or kFixed.
  };

  // Refuses buckets that the graph cannot be padded to.
  Interface(const Recording& recording, const RunnerOptions& options);
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;

  std::size_t BucketOf(std::string_view extent, std::size_t size) const;

  // Takes one for each argument. Refuses tensors that do not fit their ports,
  // or one another.
  SizeList Measure(Span<const Tensor*> tensors) const;
  // Refuses an unknown extent, and unless `partial` a missing one.
  SizeList Complete(const Sizes& sizes, bool partial) const;
  // Refuses sizes that the guards of every case exclude.
  std::size_t ChooseCase(const Sizes& sizes) const;
  // Whether an output's axis grows with the batch.
  bool FollowsBatch(std::size_t output, std::size_t axis) const;

  std::vector<Case> cases;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> states;
  std::vector<Argument> arguments;
  std::vector<std::string> guards;
  std::vector<std::string> extents;  // Sorted. This numbers them.
  Sizes captured;
  std::string batch_extent;
  std::string obstacle_to_batching;
  // The extents that are padded. Each list is sorted.
  std::map<std::string, std::vector<std::size_t>, std::less<>> buckets;

 private:
  void AddArgument(const Port& port);
  void DescribeGuards();
  void ValidateBuckets();
};

// "[batch, 4]"
std::string ShapeText(const Port& port);

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_INTERFACE_H_
