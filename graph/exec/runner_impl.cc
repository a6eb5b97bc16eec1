#include "graph/exec/runner_impl.h"

#include <algorithm>

#include "eager/core/backend.h"
#include "eager/core/throw.h"
#include "graph/exec/padding.h"
#include "graph/ir/names.h"
#include "graph/shapes/padding_check.h"
#include "graph/shapes/specializer.h"
#include "graph/shapes/view_or_copy.h"
#include "infini/functional_ops.h"

namespace infini::ops::graph {
namespace {

// Such as a state, which the next run would change while the caller holds it.
bool ViewsCallersMemory(const Recording& recording, const NamedView& output) {
  return !output.replaces_memory &&
         recording.program.buffers[output.view.buffer].is_callers();
}

}  // namespace

RunnerImpl::RunnerImpl(std::shared_ptr<const Recording> recording,
                       const RunnerOptions& options)
    : recording_(std::move(recording)),
      interface_(*recording_, options),
      options_(options.graph),
      max_execs_(options.max_execs) {
  if (max_execs_ == 0) ThrowInvalid("max_execs is 0, but must be at least 1");
  for (std::size_t i = 0; i < interface_.states.size(); ++i)
    states_.emplace_back(RecordedState(i));
  written_ = FindWrittenMemory(states_);
}

ExecImpl& RunnerImpl::ExecFor(const Sizes& buckets) {
  if (const auto found = by_sizes_.find(buckets); found != by_sizes_.end()) {
    ++counts_.hits;
    execs_.splice(execs_.begin(), execs_, found->second);
    return *found->second->second;
  }
  ++counts_.misses;
  auto exec = std::make_unique<ExecImpl>(
      std::make_shared<Recording>(
          Specializer(*recording_, buckets).SpecializeAll()),
      options_, arena_);
  for (std::size_t i = 0; i < states_.size(); ++i)
    exec->Rebind(RecordedState(i), *states_[i]);
  execs_.emplace_front(buckets, std::move(exec));
  by_sizes_.emplace(buckets, execs_.begin());
  if (execs_.size() > max_execs_) {
    ++counts_.evictions;
    by_sizes_.erase(execs_.back().first);
    execs_.pop_back();
  }
  return *execs_.front().second;
}

void RunnerImpl::StartAfresh() {
  std::construct_at(&arena_, std::make_shared<Arena>());
  std::construct_at(&execs_);
  std::construct_at(&by_sizes_);
}

// A GPU's last run may still be under way. The allocator knows when its arena
// is free, so a run on another stream takes a new one.
void RunnerImpl::SwitchTo(const Handle& handle) {
  if (!IsGpu(recording_->program.device) || FindCallRecorder(handle)) return;
  if (stream_ && stream_ != handle.stream()) arena_->Release();
  stream_ = handle.stream();
}

std::shared_ptr<const Fit> RunnerImpl::FitOf(Span<Tensor> inputs) {
  std::shared_ptr<const Fit> fit = FitOf(interface_.SizesOf(inputs));
  if (recording_->shape_env.choices.empty()) return fit;
  // The exec takes a row-major copy, of which a view is a view where eager
  // calls might have had to copy.
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!interface_.inputs[i].written || inputs[i].footprint().dense) continue;
    Specialized real(*recording_, fit->sizes);
    RequireSameAliasing(*recording_, real.specializer, real.program, inputs);
    break;
  }
  return fit;
}

std::vector<OwnedTensor> RunnerImpl::Run(const Handle& handle,
                                         Span<Tensor> inputs) {
  const std::shared_ptr<const Fit> fit = FitOf(inputs);
  const std::lock_guard lock(mutex_);
  const PaddedInputs padded(interface_, *fit, handle, inputs, written_);
  SwitchTo(handle);
  const std::vector<OwnedTensor> results =
      ExecFor(fit->padded).Call(handle, padded.tensors());
  padded.WriteBack();
  if (const std::string& batch = interface_.batch_extent; !batch.empty()) {
    counts_.rows += fit->sizes.at(batch);
    counts_.filler_rows += fit->padded.at(batch) - fit->sizes.at(batch);
  }
  std::vector<OwnedTensor> outputs;
  outputs.reserve(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Tensor trimmed = Trim(results[i], fit->output_shapes[i]);
    if (!ViewsCallersMemory(*recording_, recording_->shape_env.outputs[i])) {
      outputs.emplace_back(trimmed);
      continue;
    }
    const Tensor& copy =
        outputs.emplace_back(Empty(handle, Tensor::Shape(trimmed.shape()),
                                   trimmed.dtype(), trimmed.device()));
    functional::Copy(handle, {}, trimmed, false, copy);
  }
  return outputs;
}

GraphProfile RunnerImpl::Profile(const Handle& handle, Span<Tensor> inputs,
                                 std::size_t runs) {
  const std::shared_ptr<const Fit> fit = FitOf(inputs);
  const std::lock_guard lock(mutex_);
  const PaddedInputs padded(interface_, *fit, handle, inputs, written_);
  SwitchTo(handle);
  GraphProfile profile =
      ExecFor(fit->padded).Profile(handle, padded.tensors(), runs);
  padded.WriteBack();
  return profile;
}

std::size_t RunnerImpl::IndexOfState(std::string_view name) const {
  const auto found = std::ranges::find(interface_.states, name, &Port::name);
  if (found == interface_.states.end())
    ThrowInvalid("the graph has no state '", name, "'; the states are ",
                 ListNames(interface_.states));
  return found - interface_.states.begin();
}

Tensor RunnerImpl::RecordedState(std::size_t index) const {
  const View& view = recording_->shape_env.states[index].view;
  const Binding& binding = recording_->bindings[view.buffer];
  return view.At(binding.address,
                 binding.owners.empty() ? nullptr : binding.owners[0].get());
}

OwnedTensor RunnerImpl::State(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  return *states_[IndexOfState(name)];
}

void RunnerImpl::BindState(std::string_view name, const Tensor& tensor) {
  const std::size_t index = IndexOfState(name);
  const Tensor recorded = RecordedState(index);
  ValidateState(tensor);
  RequireSameLayout("the state", tensor, recorded);
  const std::lock_guard lock(mutex_);
  States states = states_;
  states[index].emplace(tensor);
  std::vector<Tensor> written = FindWrittenMemory(states);
  try {
    for (const auto& [sizes, exec] : execs_) exec->Rebind(recorded, tensor);
  } catch (...) {
    // Some sizes would use the new state, and others the old.
    by_sizes_.clear();
    execs_.clear();
    throw;
  }
  states_.swap(states);
  written_.swap(written);
}

void RunnerImpl::ResetStates(const Handle& handle) {
  const std::lock_guard lock(mutex_);
  for (const std::optional<OwnedTensor>& state : states_)
    functional::Fill(handle, {}, *state, Scalar(0), *state);
}

std::vector<Tensor> RunnerImpl::FindWrittenMemory(const States& states) const {
  const ShapeEnv& shape_env = recording_->shape_env;
  std::vector<bool> is_port(recording_->bindings.size());
  for (const auto* ports : {&shape_env.inputs, &shape_env.states}) {
    for (const NamedView& port : *ports) is_port[port.view.buffer] = true;
  }
  for (const NamedView& output : shape_env.outputs) {
    if (output.replaces_memory) is_port[output.view.buffer] = true;
  }
  std::vector<Tensor> written;
  for (std::size_t i = 0; i < states.size(); ++i) {
    if (interface_.states[i].written) written.push_back(*states[i]);
  }
  for (BufferId id = 0; id < is_port.size(); ++id) {
    const Buffer& buffer = recording_->program.buffers[id];
    if (is_port[id] || !buffer.written ||
        buffer.kind != Buffer::Kind::kBorrowed)
      continue;
    written.emplace_back(
        reinterpret_cast<void*>(recording_->bindings[id].address),
        Tensor::Shape{buffer.bytes}, DataType::kUInt8, buffer.device);
  }
  return written;
}

RunnerCounts RunnerImpl::counts() const {
  const std::lock_guard lock(mutex_);
  RunnerCounts counts = counts_;
  counts.execs = execs_.size();
  counts.arena_bytes = arena_->bytes();
  return counts;
}

}  // namespace infini::ops::graph
