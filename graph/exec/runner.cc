// The public class: a thin wrapper of RunnerImpl.
#include "infini/runner.h"

#include <algorithm>
#include <functional>

#include "eager/core/throw.h"

#include "graph/exec/runner_impl.h"
#include "graph/ir/traits.h"
#include "graph/shapes/specializer.h"

namespace infini::ops {

using graph::ExecImpl;

Runner::Runner(const Graph& graph, const RunnerOptions& options)
    : execs_(std::make_shared<graph::RunnerImpl>(graph.recording_, options)) {}

const std::vector<Port>& Runner::inputs() const {
  return execs_->interface().inputs;
}
const std::vector<Port>& Runner::outputs() const {
  return execs_->interface().outputs;
}
const std::vector<Port>& Runner::states() const {
  return execs_->interface().states;
}
Device Runner::device() const { return execs_->recording().program.device; }

std::vector<OwnedTensor> Runner::Run(const Handle& handle,
                                     Span<Tensor> inputs) const {
  return InvalidateOnThrow(handle, [&] { return execs_->Run(handle, inputs); });
}

const std::string& Runner::batch_extent() const {
  return execs_->interface().batch_extent;
}

const std::string& Runner::obstacle_to_batching() const {
  return execs_->interface().obstacle_to_batching;
}

bool Runner::IsPadded(std::string_view extent) const {
  return execs_->interface().buckets.contains(extent);
}

std::size_t Runner::BucketOf(std::string_view extent, std::size_t size) const {
  return execs_->interface().BucketOf(extent, size);
}

void Runner::Prepare(const Sizes& sizes) const {
  execs_->WithExec(execs_->interface().Complete(sizes, false),
                   [](ExecImpl&) {});
}

std::size_t Runner::ArenaBytesFor(const Sizes& sizes) const {
  const auto fit = execs_->FitOf(execs_->interface().Complete(sizes, false));
  graph::Specializer specializer(execs_->recording(), fit->padded);
  return ExecImpl::ArenaBytesOf(specializer.SpecializeAll(), execs_->options());
}

std::vector<Tensor::Shape> Runner::OutputShapesFor(const Sizes& sizes) const {
  return execs_->FitOf(execs_->interface().Complete(sizes, false))
      ->output_shapes;
}

std::string Runner::Explain(const Sizes& sizes) const {
  const Sizes all = execs_->interface().Complete(sizes, true);
  const auto fit = execs_->FitOf(all);
  std::string text;
  for (const auto& [extent, size] : all) {
    text += ToText(Printable(extent), " = ", size);
    if (fit->obstacles.contains(extent)) {
      text += ToText(", not padded: ", Printable(fit->obstacles.at(extent)));
    } else if (IsPadded(extent)) {
      text += ToText(", padded to ", fit->padded.at(extent));
    } else if (extent == batch_extent()) {
      text += ToText(", never padded: ", Printable(obstacle_to_batching()));
    }
    text += ".\n";
  }
  return text + execs_->WithExec(all, std::mem_fn(&ExecImpl::Explain));
}

std::string Runner::ToDot(const Sizes& sizes) const {
  return execs_->WithExec(execs_->interface().Complete(sizes, true),
                          std::mem_fn(&ExecImpl::Draw));
}

GraphProfile Runner::Profile(const Handle& handle, Span<Tensor> inputs,
                             std::size_t runs) const {
  return InvalidateOnThrow(
      handle, [&] { return execs_->Profile(handle, inputs, runs); });
}

OwnedTensor Runner::State(std::string_view name) const {
  return execs_->State(name);
}

void Runner::BindState(std::string_view name, const Tensor& tensor) const {
  execs_->BindState(name, tensor);
}

void Runner::ResetStates(const Handle& handle) const {
  execs_->ResetStates(handle);
}

bool Runner::is_pure() const {
  const graph::Recording& recording = execs_->recording();
  const std::vector<graph::Buffer>& buffers = recording.program.buffers;
  if (std::ranges::any_of(recording.program.nodes, graph::HasEffects))
    return false;
  // At some sizes, eager calls would write the source in place of its copy.
  for (const graph::ViewOrCopy& choice : recording.shape_env.choices) {
    if (choice.is_copy() && buffers[choice.source.buffer].is_callers())
      return false;
  }
  std::vector<bool> is_new(buffers.size());
  for (const graph::NamedView& output : recording.shape_env.outputs) {
    if (!output.replaces_memory &&
        buffers[output.view.buffer].kind != graph::Buffer::Kind::kTemporary)
      return false;
    is_new[output.view.buffer] = true;
  }
  for (graph::BufferId id = 0; id < buffers.size(); ++id) {
    if (buffers[id].is_callers() && buffers[id].written && !is_new[id])
      return false;
  }
  return true;
}

RunnerCounts Runner::counts() const { return execs_->counts(); }

Graph Runner::graph() const {
  auto recording = std::make_shared<graph::Recording>(execs_->recording());
  for (graph::NamedExtent& extent : recording->shape_env.extents) {
    if (!IsPadded(extent.name)) continue;
    const std::vector<std::size_t>& sizes =
        execs_->interface().buckets.at(extent.name);
    // The batch is padded to the default sizes without being listed.
    const bool is_listed = !sizes.empty() || extent.name != batch_extent();
    extent.buckets = is_listed ? std::optional(sizes) : std::nullopt;
  }
  for (const graph::NamedView& state : recording->shape_env.states) {
    const OwnedTensor bound = State(state.name);
    graph::Binding& binding = recording->bindings[state.view.buffer];
    const std::uintptr_t address = bound.address() - state.view.offset();
    if (address == binding.address) continue;
    binding = {address, {}};
    if (bound.storage() != nullptr)
      binding.owners.push_back(bound.storage()->shared_from_this());
  }
  return Graph(std::move(recording));
}

}  // namespace infini::ops
