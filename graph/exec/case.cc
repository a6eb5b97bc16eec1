#include "graph/exec/case.h"

#include <algorithm>
#include <cstdint>

#include "eager/core/throw.h"
#include "graph/ir/traits.h"
#include "graph/shapes/guards.h"
#include "graph/shapes/inference.h"

namespace infini::ops::graph {
namespace {

// By buffer: whether a runner puts other memory in its place.
std::vector<bool> FindPortBuffers(const Recording& recording) {
  const ShapeEnv& shape_env = recording.shape_env;
  std::vector<bool> is_port(recording.bindings.size());
  for (const auto* ports : {&shape_env.inputs, &shape_env.states}) {
    for (const NamedView& port : *ports) {
      is_port[port.view.buffer] = true;
      if (port.contents) is_port[port.contents->buffer] = true;
    }
  }
  for (const NamedView& output : shape_env.outputs) {
    if (output.replaces_memory) is_port[output.view.buffer] = true;
  }
  return is_port;
}

}  // namespace

Case::Case(const Recording& recording)
    : recording(recording),
      may_fail(std::ranges::any_of(recording.program.nodes, MayFail)) {
  const ShapeEnv& shape_env = recording.shape_env;
  const std::vector<Buffer>& buffers = recording.program.buffers;
  const std::vector<bool> is_port = FindPortBuffers(recording);
  for (const Allocation& allocation : shape_env.allocations) {
    const BufferId id = allocation.view.buffer;
    if (buffers[id].kind == Buffer::Kind::kBorrowed && !is_port[id]) {
      ThrowInvalid("a tensor of shape ", allocation.view.layout.shape(),
                   " has a named axis, but is not an input, output, state or "
                   "temporary; mark it as one, so that its size can vary");
    }
  }
  for (BufferId id = 0; id < buffers.size(); ++id) {
    if (is_port[id] || buffers[id].kind != Buffer::Kind::kBorrowed) continue;
    (buffers[id].written ? written_memory : read_memory)
        .emplace_back(reinterpret_cast<void*>(recording.bindings[id].address),
                      Tensor::Shape{buffers[id].bytes}, DataType::kUInt8,
                      buffers[id].device);
  }

  ShapeEnv unknown;  // Its axes are only ever shown, as "?".
  ShapeInference inference(recording, [&](const View& view, std::size_t axis) {
    return unknown.Measure(view, axis);
  });
  if (!shape_env.extents.empty()) {
    for (const Node& node : recording.program.nodes) inference.Add(node);
  }
  for (const auto& [ports, shapes] :
       {std::pair(&shape_env.inputs, &input_shapes),
        std::pair(&shape_env.outputs, &output_shapes),
        std::pair(&shape_env.states, &state_shapes)}) {
    for (const NamedView& port : *ports) {
      const Dims sizes(port.view.layout.shape());
      shapes->push_back(shape_env.extents.empty()
                            ? Extents(sizes.begin(), sizes.end())
                            : inference.ShapeOf(port.view));
    }
  }
  if (shape_env.extents.empty()) return;

  SizeConditions all;
  for (const SizeGuard& guard : GuardsOf(shape_env)) {
    guards.emplace_back(inference.Resolve(guard.difference()), guard.relation(),
                        0);
    all.Add(guards.back().difference(), guard.relation(), 0);
  }
  for (const auto& [view, axis, size] : shape_env.assumptions)
    all.Equal(inference.ShapeOf(view)[axis], inference.Resolve(size));
  for (const SizeGuard& need : inference.needs().list())
    all.Add(need.difference(), need.relation(), 0);
  needs = all.list();
}

}  // namespace infini::ops::graph
