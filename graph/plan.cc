#include "graph/plan.h"

#include <algorithm>
#include <limits>

#include "eager/allocation.h"
#include "eager/backend.h"
#include "eager/prepare.h"
#include "eager/refuse.h"
#include "eager/validate.h"
#include "graph/dependencies.h"

#include "infini/rt/threads.h"

namespace infini::ops::graph {
namespace {

// Preparing looks at addresses only to see how tensors overlap. So any will do
// that keep the buffers apart, and the arena can be planned afterwards.
std::vector<std::uintptr_t> StandInAddresses(
    const Program& program, const std::vector<const Storage*>& constants) {
  std::vector<std::uintptr_t> addresses;
  std::uintptr_t next = kAlignment;
  for (BufferId id = 0; id < program.buffers.size(); ++id) {
    addresses.push_back(
        constants[id] != nullptr && constants[id]->opaque() ? 0 : next);
    next += AlignUp(program.buffers[id].bytes);
  }
  return addresses;
}

}  // namespace

struct Plan::PreparedNode {
  std::size_t first_step;
  std::size_t step_count;
  std::size_t first_pointer;
  std::size_t workspace_bytes;
  std::size_t moment;  // Shared by the nodes of one wave.
};

Plan::Plan(const Program& program, const std::vector<const Storage*>& constants,
           const GraphOptions& options)
    : references_(program.buffers.size()) {
  std::vector<PreparedNode> nodes = PrepareNodes(program, constants);
  if (options.optimize) FormWaves(program, nodes);
  const MemoryPlan memory = PlaceInArena(program, nodes, options.optimize);
  if (IsGpu(program.device))
    MakeNative(program, std::move(nodes), memory, options.optimize);
  for (BufferId id = 0; id < constants.size(); ++id) {
    if (constants[id] != nullptr)
      Bind(id, reinterpret_cast<std::uintptr_t>(constants[id]->base()));
  }
}

std::vector<Plan::PreparedNode> Plan::PrepareNodes(
    const Program& program, const std::vector<const Storage*>& constants) {
  const std::vector<std::uintptr_t> addresses =
      StandInAddresses(program, constants);
  const std::function<Tensor(const View&)> locate = [&](const View& view) {
    return view.At(addresses[view.buffer], constants[view.buffer]);
  };

  std::vector<PreparedNode> prepared;
  std::vector<std::size_t> state_offsets;
  for (const Node& node : program.nodes) {
    const NodeArguments arguments(node, locate);
    const Call call(*node.op, arguments.get());
    Kernel kernel(call.slot_count());
    OnBehalfOf(node.op->name, [&] {
      // Rebinding may have brought two results together.
      ValidateWrites(call);
      Prepare(call, kernel);
    });
    prepared.push_back({steps_.size(), kernel.steps().size(), pointers_.size(),
                        kernel.workspace_bytes(), prepared.size()});
    for (const Kernel::Step& step : kernel.steps()) {
      steps_.push_back({step.run, nullptr, nullptr, step.chunks, 1, node.op});
      state_offsets.push_back(states_.size() + step.state_offset);
    }
    states_.insert(states_.end(), kernel.states().begin(),
                   kernel.states().end());
    for (const Access& access : node.accesses) {
      const Storage* constant = constants[access.view.buffer];
      const std::size_t offset =
          constant != nullptr && constant->opaque() ? 0 : access.view.offset();
      references_[access.view.buffer].push_back(
          {pointers_.size() + access.slot, offset});
    }
    pointers_.resize(pointers_.size() + call.slot_count());
  }

  // Only now have the two tables stopped moving.
  for (const PreparedNode& node : prepared) {
    for (std::size_t i = node.first_step; i < node.first_step + node.step_count;
         ++i) {
      steps_[i].state = &states_[state_offsets[i]];
      steps_[i].pointers = &pointers_[node.first_pointer];
    }
  }
  return prepared;
}

// Neighbours that are independent pool their chunks, such as the three products
// that make Q, K and V. Threads then meet once, with more to even out over.
void Plan::FormWaves(const Program& program, std::vector<PreparedNode>& nodes) {
  constexpr std::size_t kLargestWave = 16;  // A chunk's step is searched for.
  const Dependencies dependencies = FindDependencies(program);
  const auto is_one_parallel_step = [&](const PreparedNode& node) {
    return node.step_count == 1 && steps_[node.first_step].chunks > 1;
  };
  for (std::size_t i = 1; i < nodes.size(); ++i) {
    const std::size_t leader = nodes[i - 1].moment;
    const bool independent =
        dependencies[i].empty() || dependencies[i].back() < leader;
    if (independent && i - leader < kLargestWave &&
        is_one_parallel_step(nodes[leader]) && is_one_parallel_step(nodes[i])) {
      nodes[i].moment = leader;
      ++steps_[nodes[leader].first_step].wave_size;
    }
  }
}

MemoryPlan Plan::PlaceInArena(const Program& program,
                              const std::vector<PreparedNode>& nodes,
                              bool reuse) {
  // First the buffers, then each node's workspace.
  constexpr std::size_t kForever = std::numeric_limits<std::size_t>::max();
  std::vector<Lifetime> lifetimes(program.buffers.size(), {0, kForever, 0});
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const std::size_t moment = nodes[i].moment;
    for (const Access& access : program.nodes[i].accesses) {
      const Buffer& buffer = program.buffers[access.view.buffer];
      if (buffer.kind != Buffer::Kind::kTemporary) continue;
      if (buffer.device != program.device) {
        Refuse("a graph on ", program.device, " cannot have a temporary on ",
               buffer.device, "; keep it with graph.output");
      }
      Lifetime& life = lifetimes[access.view.buffer];
      life = {buffer.bytes, std::min(life.first, moment),
              reuse ? moment : kForever};
    }
    lifetimes.push_back({nodes[i].workspace_bytes, moment, moment});
  }

  MemoryPlan memory = PlanMemory(lifetimes);
  arena_ = AllocateStorage(memory.arena_bytes, program.device);
  auto* base = static_cast<std::byte*>(arena_->base());
  for (BufferId id = 0; id < program.buffers.size(); ++id) {
    if (lifetimes[id].bytes > 0)
      Bind(id, reinterpret_cast<std::uintptr_t>(base + memory.offsets[id]));
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    pointers_[nodes[i].first_pointer + kWorkspaceSlot] =
        base + memory.offsets[program.buffers.size() + i];
  }
  return memory;
}

void Plan::MakeNative(const Program& program, std::vector<PreparedNode> nodes,
                      const MemoryPlan& memory, bool overlap) {
  // Branches run at once, so sharing a place in the arena must order them too.
  const std::size_t arena = program.buffers.size();
  std::vector<std::vector<Touch>> touches = TouchesOf(program);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (Touch& touch : touches[i]) {
      if (program.buffers[touch.memory].kind != Buffer::Kind::kTemporary)
        continue;
      const std::size_t offset = memory.offsets[touch.memory];
      touch = {arena,
               {offset + touch.range.begin, offset + touch.range.end},
               touch.writes};
    }
    const std::size_t workspace = memory.offsets[arena + i];
    touches[i].push_back(
        {arena, {workspace, workspace + nodes[i].workspace_bytes}, true});
    // A byte that every node writes puts them all in one line.
    if (!overlap) touches[i].push_back({arena + 1, {0, 1}, true});
  }
  native_.emplace(FindDependencies(touches), [this, nodes = std::move(nodes)](
                                                 std::size_t node,
                                                 const Queue& queue) {
    for (const Step& step : Span<Step>(steps_.data() + nodes[node].first_step,
                                       nodes[node].step_count)) {
      step.run(step.state, {step.pointers, &queue}, 0);
    }
  });
}

void Plan::Bind(BufferId buffer, std::uintptr_t address) {
  if (native_) native_->MarkStale();
  for (const Reference& reference : references_[buffer]) {
    pointers_[reference.pointer] =
        reinterpret_cast<std::byte*>(address + reference.offset);
  }
}

void Plan::Run() const {
  const Step* step = steps_.data();
  const Step* const end = step + steps_.size();
  try {
    while (step != end) {
      if (step->chunks == 1) {
        step->run(step->state, {step->pointers, nullptr}, 0);
        ++step;
      } else {
        RunWave(step);
        step += step->wave_size;
      }
    }
  } catch (const Error& error) {
    throw error.Within(step->op->name);
  }
}

void Plan::RunWave(const Step* first) {
  std::size_t chunks = 0;
  for (const Step& step : Span<Step>(first, first->wave_size))
    chunks += step.chunks;
  rt::ForEachChunk(chunks, [first](std::size_t chunk) {
    const Step* step = first;
    for (; chunk >= step->chunks; ++step) chunk -= step->chunks;
    step->run(step->state, {step->pointers, nullptr}, chunk);
  });
}

}  // namespace infini::ops::graph
