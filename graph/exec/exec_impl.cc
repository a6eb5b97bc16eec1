#include "graph/exec/exec_impl.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>

#include "eager/core/allocation.h"
#include "eager/core/backend.h"
#include "eager/core/throw.h"
#include "eager/dispatch/validate.h"
#include "graph/inspect/inspect.h"
#include "graph/ir/traits.h"
#include "graph/passes/passes.h"

namespace infini::ops::graph {
namespace {

void RequireBindable(const char* name, const Tensor& tensor,
                     const Buffer& buffer) {
  RequireNoPlaceholder(name, tensor);
  const Storage* storage = tensor.storage();
  if (storage == nullptr) return;
  // Kernels treat a constant differently, so the result would not be bitwise
  // equal to eager.
  if (storage->constant())
    ThrowInvalid(name,
                 " is a constant, but the recording is for a plain tensor; "
                 "pass a clone of it, or record with the constant");
  if (buffer.written && !storage->writable())
    ThrowInvalid(
        name, " is read-only, but the graph writes it; pass a writable tensor");
}

// For each buffer of `compiled`, its storage if it is a constant.
std::vector<const Storage*> ConstantsOf(
    const Recording& recording, const std::vector<Placement>& placements,
    const Program& compiled) {
  std::vector<const Storage*> constants(compiled.buffers.size());
  for (BufferId id = 0; id < placements.size(); ++id) {
    if (recording.program.buffers[id].kind == Buffer::Kind::kConstant)
      constants[placements[id].group] = recording.bindings[id].owners[0].get();
  }
  return constants;
}

void RequireTemporariesOnDevice(const Program& program) {
  for (const Node& node : program.nodes) {
    for (const Access& access : node.accesses) {
      const Buffer& buffer = program.buffers[access.view.buffer];
      if (buffer.kind == Buffer::Kind::kTemporary &&
          buffer.device != program.device) {
        ThrowInvalid("a graph on ", program.device,
                     " cannot have a temporary on ", buffer.device,
                     "; keep it with graph.output");
      }
    }
  }
}

}  // namespace

// Strides along an axis of extent 1, or of an empty tensor, mean nothing.
void RequireSameLayout(const char* name, const Tensor& given,
                       const Tensor& recorded) {
  const bool same_strides = given.numel() == 0
                                ? given.shape() == recorded.shape()
                                : IsSameLayout(given, recorded);
  if (!same_strides || given.dtype() != recorded.dtype() ||
      given.device() != recorded.device()) {
    ThrowInvalid(name, " is ", given.dtype(), " ", given.shape(),
                 " with strides ", given.strides(), " on ", given.device(),
                 ", but the recording is for ", recorded.dtype(), " ",
                 recorded.shape(), " with strides ", recorded.strides(), " on ",
                 recorded.device());
  }
}

ExecImpl::ExecImpl(std::shared_ptr<const Recording> recording,
                   GraphOptions options, std::shared_ptr<Arena> arena)
    : recording_(std::move(recording)),
      options_(std::move(options)),
      arena_(std::move(arena)),
      bindings_(recording_->bindings),
      is_moved_(bindings_.size()),
      touches_host_(std::ranges::any_of(
          program().buffers,
          [](const Buffer& buffer) { return !IsGpu(buffer.device); })),
      has_foreign_code_(std::ranges::any_of(program().nodes, IsForeign)),
      has_collectives_(std::ranges::any_of(program().nodes, IsCollective)) {
  RequireTemporariesOnDevice(program());
  moved_.reserve(bindings_.size());
  const DeviceScope scope(program().device);
  Replan(GroupByOverlap(program().buffers, bindings_));
  BindArena();
  // A function's addresses are not known before its first call.
  const bool is_function =
      !program().parameters.empty() || !program().results.empty();
  // Collective calls are captured by all ranks together, at a launch.
  if (plan_->native() != nullptr && !is_function && !has_collectives_)
    plan_->native()->Build(nullptr);
}

ExecImpl::~ExecImpl() { mutex_.Wait(); }

std::size_t ExecImpl::arena_bytes() const {
  const std::lock_guard lock(mutex_);
  return plan_->arena_bytes();
}

std::size_t ExecImpl::ArenaBytesOf(const Recording& recording,
                                   const GraphOptions& options) {
  const DeviceScope scope(recording.program.device);
  Remarks none(false);
  const Program compiled = Optimize(recording.program, options, none);
  const auto placements =
      GroupByOverlap(recording.program.buffers, recording.bindings);
  return Plan(compiled, ConstantsOf(recording, placements, compiled), options)
      .arena_bytes();
}

void ExecImpl::Rebind(const Tensor& recorded, const Tensor& replacement) {
  ValidateTensor("the recorded tensor", recorded);
  ValidateTensor("the replacement", replacement);
  const SmallVector<BufferId> ids = recording_->BuffersOf(recorded);
  RequireSameLayout("the replacement", replacement, recorded);
  const Storage* storage = replacement.storage();
  const std::uintptr_t shift = replacement.address() - recorded.address();

  std::vector<Binding> updates;
  for (BufferId id : ids) {
    const Buffer& buffer = program().buffers[id];
    RequireBindable("the replacement", replacement, buffer);
    Binding& update = updates.emplace_back(
        Binding{recording_->bindings[id].address + shift, {}});
    if (storage != nullptr)
      update.owners.push_back(storage->shared_from_this());
    const ByteRange needed = update.RangeFor(buffer);
    if (!RangeOf(replacement).Contains(needed) &&
        (storage == nullptr || !RangeOf(*storage).Contains(needed))) {
      ThrowInvalid(
          "the tensor overlaps other recorded ones, which would move with it "
          "to outside the replacement; rebind a tensor that spans them all");
    }
    if (shift % buffer.alignment != 0)
      ThrowInvalid("the replacement is not aligned to ", buffer.alignment,
                   " bytes, as a recorded view of it needs");
  }

  // The old owners end up in `updates`, and so are released after the lock.
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    Move(ids[i], updates[i].address);
    bindings_[ids[i]].owners.swap(updates[i].owners);
  }
  noted_stream_.reset();
}

std::vector<OwnedTensor> ExecImpl::Call(const Handle& handle,
                                        Span<Tensor> arguments) {
  CheckArguments(arguments);
  const auto recorder = FindCallRecorder(handle);
  const std::lock_guard lock(mutex_);
  return recorder ? RecordInto(*recorder, handle, arguments)
                  : Run(handle, arguments);
}

void ExecImpl::CheckArguments(Span<Tensor> arguments) const {
  if (arguments.size() != program().parameters.size()) {
    ThrowInvalid("the graph takes ", program().parameters.size(),
                 " arguments, not ", arguments.size());
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    ValidateTensor("an argument", arguments[i]);
    RequireSameLayout("an argument", arguments[i],
                      program().parameters[i].layout);
  }
}

std::vector<OwnedTensor> ExecImpl::BindCall(const Handle& handle,
                                            Span<Tensor> arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const BufferId id = program().parameters[i].buffer;
    RequireBindable("an argument", arguments[i], program().buffers[id]);
    Move(id, RangeOf(arguments[i]).begin);
  }

  const std::vector<View>& views = program().results;
  std::vector<OwnedTensor> results;
  results.reserve(views.size());
  for (const View& view : views) {
    const Buffer& buffer = program().buffers[view.buffer];
    const auto shares_buffer = [&](const View& other) {
      return other.buffer == view.buffer;
    };
    const auto find = [&](const std::vector<View>& list) -> std::size_t {
      return std::find_if(list.begin(), list.end(), shares_buffer) -
             list.begin();
    };
    if (buffer.kind == Buffer::Kind::kParameter) {
      results.emplace_back(
          view.At(bindings_[view.buffer].address,
                  arguments[find(program().parameters)].storage()));
    } else if (buffer.kind != Buffer::Kind::kResult) {
      results.emplace_back(LocateBound(view));
    } else if (const std::size_t first = find(views); first < results.size()) {
      results.emplace_back(
          view.At(bindings_[view.buffer].address, results[first].storage()));
    } else {
      const auto memory =
          AllocateStorage(buffer.bytes, buffer.device, handle.stream());
      Move(view.buffer, RangeOf(*memory).begin);
      results.emplace_back(view.At(RangeOf(*memory).begin, memory.get()));
    }
  }

  if (!moved_.empty()) UpdatePlan();
  BindArena();
  return results;
}

std::vector<OwnedTensor> ExecImpl::Run(const Handle& handle,
                                       Span<Tensor> arguments) {
  const DeviceScope scope(program().device);
  std::vector<OwnedTensor> results = BindCall(handle, arguments);
  NativeReplay* native = plan_->native();
  const bool foreign_capture =
      native != nullptr && NoteGpuUse(handle.stream(), arguments, results);
  const auto shown = ShowStorages(arguments, results);
  if (native == nullptr) {
    plan_->schedule().Run(0, plan_->step_count());
  } else if (foreign_capture) {
    native->IssueOneByOne(handle.stream());
  } else {
    if (has_collectives_) native->AgreeOnStaleness(handle.stream());
    native->Launch(handle.stream());
    // Nothing that reads or writes host memory would know to wait.
    if (touches_host_) Synchronize(handle);
  }
  return results;
}

void ExecImpl::ListStoragesOfCall(Span<Tensor> arguments,
                                  const std::vector<OwnedTensor>& results) {
  storages_.clear();
  for (const Tensor& argument : arguments)
    storages_.push_back(argument.storage());
  for (const Tensor& result : results) storages_.push_back(result.storage());
  std::erase(storages_, nullptr);
}

void ExecImpl::AddOwnStorages() {
  storages_.push_back(&BindArena());
  for (const auto& folded : plan_->folded()) {
    if (folded) storages_.push_back(folded.get());
  }
  for (const Binding& binding : bindings_) {
    for (const auto& owner : binding.owners) storages_.push_back(owner.get());
  }
}

std::optional<StorageScope> ExecImpl::ShowStorages(
    Span<Tensor> arguments, const std::vector<OwnedTensor>& results) {
  if (!has_foreign_code_) return std::nullopt;
  ListStoragesOfCall(arguments, results);
  AddOwnStorages();
  return std::optional<StorageScope>(std::in_place, storages_);
}

bool ExecImpl::NoteGpuUse(void* stream, Span<Tensor> arguments,
                          const std::vector<OwnedTensor>& results) {
  rt::Gpu& gpu = *rt::Gpu::Find();
  ListStoragesOfCall(arguments, results);
  const bool foreign_capture = gpu.NoteUse(storages_, stream);
  if (foreign_capture || noted_stream_ != stream) {
    storages_.clear();
    AddOwnStorages();
    gpu.NoteUse(storages_, stream);
    if (foreign_capture) return true;
    // The arena and the kept outputs were allocated for the null stream.
    gpu.OrderAfter(stream, nullptr);
    noted_stream_ = stream;
  }
  return false;
}

GraphProfile ExecImpl::Profile(const Handle& handle, Span<Tensor> arguments,
                               std::size_t runs) {
  constexpr std::size_t kMaxRuns = 10000;
  if (runs < 1 || runs > kMaxRuns)
    ThrowInvalid("runs is ", runs, ", but must be from 1 to ", kMaxRuns);
  CheckArguments(arguments);
  const std::lock_guard lock(mutex_);
  const DeviceScope scope(program().device);
  const std::vector<OwnedTensor> results = BindCall(handle, arguments);
  if (FindCallRecorder(handle) ||
      (plan_->native() != nullptr &&
       NoteGpuUse(handle.stream(), arguments, results)))
    ThrowInvalid(
        "a graph cannot be profiled during a capture, when nothing runs");
  const auto shown = ShowStorages(arguments, results);
  Remarks none(false);
  return Measure(Compile(placements_, none), *plan_, handle, runs);
}

std::string ExecImpl::Explain() {
  const std::lock_guard lock(mutex_);
  const DeviceScope scope(program().device);
  UpdatePlan();
  Remarks remarks(true);
  const Program compiled = Compile(placements_, remarks);
  return graph::Explain(program().nodes.size(), compiled, *plan_, remarks);
}

std::string ExecImpl::Draw() {
  const std::lock_guard lock(mutex_);
  const DeviceScope scope(program().device);
  UpdatePlan();
  Remarks none(false);
  return graph::Draw(Compile(placements_, none));
}

// The tensor that a view of a borrowed or constant buffer now stands for.
Tensor ExecImpl::LocateBound(const View& view) const {
  const Binding& binding = bindings_[view.buffer];
  const Tensor bare = view.At(binding.address);
  const Storage* found = nullptr;
  for (const auto& owner : binding.owners) {
    // Of two imports of one array, only the writable one can serve every use.
    if (RangeOf(*owner).Contains(RangeOf(bare)) &&
        (found == nullptr || owner->writable()))
      found = owner.get();
  }
  if (program().buffers[view.buffer].kind == Buffer::Kind::kConstant)
    found = binding.owners[0].get();
  return view.At(binding.address, found);
}

std::vector<OwnedTensor> ExecImpl::RecordInto(CallRecorder& recorder,
                                              const Handle& handle,
                                              Span<Tensor> arguments) const {
  // For each buffer that has no binding here, a tensor that begins where it
  // does.
  std::unordered_map<BufferId, OwnedTensor> placeholders;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    placeholders.emplace(program().parameters[i].buffer, arguments[i]);
  const Locate locate = [&](const View& view) {
    const Buffer& buffer = program().buffers[view.buffer];
    if (buffer.kind == Buffer::Kind::kBorrowed ||
        buffer.kind == Buffer::Kind::kConstant)
      return LocateBound(view);
    if (!placeholders.contains(view.buffer)) {
      placeholders.emplace(view.buffer, recorder.NewTemporary(Tensor(
                                            nullptr, {buffer.bytes},
                                            DataType::kUInt8, buffer.device)));
    }
    const Tensor& placeholder = placeholders.at(view.buffer);
    return view.At(RangeOf(placeholder).begin, placeholder.storage());
  };
  for (const Node& node : program().nodes)
    Invoke(handle, Config(), *node.op, NodeArguments(node, locate).get());

  std::vector<OwnedTensor> results;
  for (const View& view : program().results) results.emplace_back(locate(view));
  return results;
}

void ExecImpl::Move(BufferId buffer, std::uintptr_t address) {
  if (std::exchange(bindings_[buffer].address, address) == address ||
      is_moved_[buffer])
    return;
  is_moved_[buffer] = true;
  moved_.push_back(buffer);
}

bool ExecImpl::OverlapMayHaveChanged() const {
  if (!planned_apart_) return true;
  const std::vector<Buffer>& buffers = program().buffers;
  for (BufferId moved : moved_) {
    if (!buffers[moved].is_callers()) continue;
    const ByteRange range = bindings_[moved].RangeFor(buffers[moved]);
    for (BufferId id = 0; id < buffers.size(); ++id) {
      if (id != moved && buffers[id].is_callers() &&
          range.Intersects(bindings_[id].RangeFor(buffers[id])))
        return true;
    }
  }
  return false;
}

// Done at launch, not in Rebind: swapping two buffers overlaps them in between.
void ExecImpl::UpdatePlan() {
  if (OverlapMayHaveChanged()) {
    std::vector<Placement> placements =
        GroupByOverlap(program().buffers, bindings_);
    if (placements != placements_) Replan(std::move(placements));
  }
  for (BufferId id : moved_) {
    BindInPlan(id);
    is_moved_[id] = false;
  }
  moved_.clear();
}

Program ExecImpl::Compile(const std::vector<Placement>& placements,
                          Remarks& remarks) const {
  return Optimize(Coalesce(program(), placements), options_, remarks);
}

void ExecImpl::Replan(std::vector<Placement> placements) {
  Remarks none(false);
  const Program compiled = Compile(placements, none);
  const auto constants = ConstantsOf(*recording_, placements, compiled);
  auto plan = std::make_unique<Plan>(compiled, constants, options_);
  plan->Fold(compiled, constants);
  plan_ = std::move(plan);
  arena_generation_.reset();
  placements_ = std::move(placements);
  planned_apart_ =
      placements_.empty() || placements_.back().group == placements_.size() - 1;
  noted_stream_.reset();
  for (BufferId id = 0; id < placements_.size(); ++id) {
    const Buffer::Kind kind = program().buffers[id].kind;
    if (kind != Buffer::Kind::kConstant && kind != Buffer::Kind::kTemporary)
      BindInPlan(id);
  }
}

void ExecImpl::StartAfresh() {
  std::construct_at(&arena_, std::make_shared<Arena>());
  std::construct_at(&plan_);
  std::construct_at(&placements_);
  std::construct_at(&storages_);
  moved_.clear();
  is_moved_.assign(is_moved_.size(), false);
  const DeviceScope scope(program().device);
  Replan(GroupByOverlap(program().buffers, bindings_));
}

const Storage& ExecImpl::BindArena() {
  const Storage& storage =
      arena_->Reserve(plan_->arena_bytes(), program().device);
  if (std::exchange(arena_generation_, arena_->generation()) !=
      arena_->generation()) {
    plan_->BindArena(storage);
    noted_stream_.reset();
  }
  return storage;
}

void ExecImpl::BindInPlan(BufferId buffer) {
  plan_->Bind(placements_[buffer].group,
              bindings_[buffer].address - placements_[buffer].offset);
}

}  // namespace infini::ops::graph
