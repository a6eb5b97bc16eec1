// The public classes Graph and GraphExec.
#include "infini/graph.h"

#include <algorithm>
#include <utility>

#include "eager/core/throw.h"
#include "eager/dispatch/validate.h"
#include "graph/exec/exec_impl.h"
#include "graph/ir/dependencies.h"

namespace infini::ops {

namespace {

std::shared_ptr<const graph::Recording> Launchable(
    std::shared_ptr<const graph::Recording> recording) {
  if (std::ranges::count(recording->program.buffers,
                         graph::Buffer::Kind::kParameter,
                         &graph::Buffer::kind) > 0) {
    ThrowInvalid(
        "the graph has inputs that are given at each run, so it needs a "
        "runner, not an exec");
  }
  return recording;
}

}  // namespace

Graph::Graph(std::shared_ptr<graph::Recording> recording)
    : recording_(std::move(recording)) {}

std::vector<std::string_view> Graph::operators() const {
  std::vector<std::string_view> names;
  for (const graph::Recording* each : recording_->Cases()) {
    for (const graph::Node& node : each->program.nodes)
      names.emplace_back(node.op->name);
  }
  return names;
}

std::vector<std::vector<std::size_t>> Graph::dependencies() const {
  const graph::Program& program = recording_->program;
  return graph::FindDependencies(
      graph::TouchesOf(program, graph::KernelsOf(program.nodes)));
}

void Graph::MarkTemporary(const Tensor& tensor) {
  ValidateTensor("the tensor", tensor);
  if (tensor.opaque() && !tensor.storage()->constant()) return;  // It is one.
  const SmallVector<graph::BufferId> ids = recording_->BuffersOf(tensor);
  const bool has_gaps =
      tensor.numel() * tensor.element_size() < tensor.footprint().bytes();
  for (const graph::Node& node : recording_->program.nodes) {
    for (const graph::Access& access : node.accesses) {
      if (std::find(ids.begin(), ids.end(), access.view.buffer) == ids.end())
        continue;
      const Tensor used =
          access.view.At(recording_->bindings[access.view.buffer].address);
      if (has_gaps ? !IsSameView(used, tensor)
                   : !RangeOf(tensor).Contains(RangeOf(used))) {
        ThrowInvalid("the tensor cannot be a temporary: ", node.op->name,
                     " (call ", node.call,
                     ") uses other memory within or around it; mark a tensor "
                     "that covers all of that memory");
      }
    }
  }
  for (graph::BufferId id : ids) {
    if (!graph::IsWrittenBeforeRead(recording_->program, id)) {
      ThrowInvalid(
          "the tensor cannot be a temporary: the graph may read it before "
          "writing it; write all of it first");
    }
    if (recording_->bindings[id].address %
            recording_->program.buffers[id].alignment !=
        0) {
      ThrowInvalid(
          "the tensor cannot be a temporary: it begins in the middle of a "
          "wider element; align it to ",
          recording_->program.buffers[id].alignment, " bytes");
    }
  }
  for (graph::BufferId id : ids) {
    if (const graph::NamedView* port = recording_->shape_env.FindPort(id))
      ThrowInvalid("the tensor cannot be a temporary: it is '", port->name,
                   "', an input, output or state of the graph");
  }
  graph::Recording& recording = Edit();
  for (graph::BufferId id : ids) {
    recording.program.buffers[id].kind = graph::Buffer::Kind::kTemporary;
    recording.bindings[id] = {};
  }
}

graph::Recording& Graph::Edit() {
  if (recording_.use_count() > 1)
    recording_ = std::make_shared<graph::Recording>(*recording_);
  return *recording_;
}

GraphExec::GraphExec(const Graph& graph, const GraphOptions& options)
    : impl_(std::make_unique<graph::ExecImpl>(Launchable(graph.recording_),
                                              options)) {}

GraphExec::GraphExec(GraphExec&& other) noexcept = default;
GraphExec& GraphExec::operator=(GraphExec&& other) noexcept = default;
GraphExec::~GraphExec() = default;

void GraphExec::Rebind(const Tensor& recorded, const Tensor& replacement) {
  WithErrorContext("rebind", [&] { impl_->Rebind(recorded, replacement); });
}

void GraphExec::Launch(const Handle& handle) {
  InvalidateOnThrow(handle, [&] { impl_->Launch(handle); });
}

std::string GraphExec::Explain() const { return impl_->Explain(); }

std::string GraphExec::ToDot() const { return impl_->Draw(); }

GraphProfile GraphExec::Profile(const Handle& handle, std::size_t runs) {
  return InvalidateOnThrow(handle,
                           [&] { return impl_->Profile(handle, {}, runs); });
}

Device GraphExec::device() const { return impl_->program().device; }

std::size_t GraphExec::arena_bytes() const { return impl_->arena_bytes(); }

}  // namespace infini::ops
