#include "graph/ir/cases.h"

#include <algorithm>
#include <iomanip>
#include <string>
#include <vector>

#include "eager/core/throw.h"

namespace infini::ops::graph {
namespace {

// All that the cases must agree on, one port to an entry.
std::vector<std::string> DescribePorts(const ShapeEnv& shape_env) {
  std::vector<std::string> ports;
  for (const NamedView& input : shape_env.inputs) {
    const Tensor& layout = input.view.layout;
    const Allocation* stated = shape_env.FindAllocation(input.view.buffer);
    std::vector<std::string> shape;
    for (std::size_t axis = 0; axis < layout.ndim(); ++axis) {
      const bool is_named = stated != nullptr && axis < stated->shape.size() &&
                            !stated->shape[axis].is_fixed();
      shape.push_back(is_named
                          ? ToText("'", stated->shape[axis].ToString(), "'")
                          : ToText(layout.shape()[axis]));
    }
    ports.push_back(ToText("the input '", input.name, "', ", layout.dtype(),
                           Span<std::string>(shape), " on ", layout.device()));
    if (input.filler)
      ports.back() +=
          ToText(" with pad value ", std::setprecision(17), *input.filler);
  }
  for (const NamedView& output : shape_env.outputs) {
    const Tensor& layout = output.view.layout;
    ports.push_back(ToText("the output '", output.name, "', ", layout.dtype(),
                           " of rank ", layout.ndim(), " on ",
                           layout.device()));
  }
  ports.push_back(ToText(shape_env.extents.size(), " extents"));
  return ports;
}

}  // namespace

void RequireSameFunction(const Recording& first, const Recording& other) {
  if (!first.shape_env.states.empty() || !other.shape_env.states.empty())
    ThrowUnsupported("a graph with a state cannot have several cases");
  const std::vector<std::string> expected = DescribePorts(first.shape_env);
  const std::vector<std::string> found = DescribePorts(other.shape_env);
  const auto [ours, theirs] = std::ranges::mismatch(expected, found);
  if (ours != expected.end()) {
    ThrowInvalid("cases must take and give the same tensors, but one has ",
                 *ours, " where another has ", *theirs);
  }
  if (first.program.device != other.program.device &&
      !first.program.nodes.empty() && !other.program.nodes.empty()) {
    ThrowInvalid("cases must run on one device, not on ", first.program.device,
                 " and ", other.program.device);
  }
}

}  // namespace infini::ops::graph
