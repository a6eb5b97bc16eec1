#include "graph/plan/setup.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "eager/core/allocation.h"
#include "eager/core/backend.h"
#include "graph/ir/traits.h"

namespace infini::ops::graph {
namespace {

// Finds the recipes, and the results that exist already.
Folded FindShared(const Program& program,
                  const std::vector<const Storage*>& constants) {
  Folded folded;
  folded.buffers.resize(program.buffers.size());
  std::vector<Recipe::Source> origins(program.buffers.size());
  for (BufferId id = 0; id < origins.size(); ++id) {
    if (constants[id] != nullptr)
      origins[id].owner = constants[id]->shared_from_this();
  }
  for (const Node& node : program.setup) {
    std::vector<Recipe::Source> sources;
    sources.reserve(node.accesses.size());
    for (const Access& access : node.accesses) {
      sources.push_back(Reads(access.role) ? origins[access.view.buffer]
                                           : Recipe::Source());
    }
    const auto& recipe =
        folded.recipes.emplace_back(Recipe::Of(node, std::move(sources)));
    for (std::size_t i = 0; i < node.accesses.size(); ++i) {
      if (!Writes(node.accesses[i].role)) continue;
      origins[node.accesses[i].view.buffer] = {recipe, i};
      folded.buffers[node.accesses[i].view.buffer] = recipe->Find(i);
    }
  }
  return folded;
}

// The calls of the set-up, in order, that make what is `needed` and missing.
std::vector<std::size_t> FindCallsToRun(const Program& program,
                                        const Folded& folded,
                                        std::vector<bool> needed) {
  std::vector<std::size_t> calls;
  for (std::size_t i = program.setup.size(); i-- > 0;) {
    const std::vector<Access>& accesses = program.setup[i].accesses;
    if (std::ranges::none_of(accesses, [&](const Access& access) {
          const BufferId id = access.view.buffer;
          return Writes(access.role) && needed[id] && !folded.buffers[id];
        }))
      continue;
    calls.push_back(i);
    for (const Access& access : accesses) {
      if (Reads(access.role)) needed[access.view.buffer] = true;
    }
  }
  std::ranges::reverse(calls);
  return calls;
}

void Run(const Program& program, const Node& node,
         const std::vector<const Storage*>& constants, Folded& folded) {
  for (const Access& access : node.accesses) {
    const Buffer& buffer = program.buffers[access.view.buffer];
    if (Writes(access.role)) {
      folded.buffers[access.view.buffer] =
          AllocateStorage(buffer.bytes, buffer.device);
    }
  }
  const Locate locate = [&](const View& view) {
    const std::shared_ptr<Storage>& memory = folded.buffers[view.buffer];
    const Storage* storage = memory ? memory.get() : constants[view.buffer];
    // Of any other tensor only the layout matters, but it must not be null.
    return view.At(storage != nullptr ? RangeOf(*storage).begin : kAlignment,
                   storage);
  };
  Invoke(Handle(), Config(), *node.op, NodeArguments(node, locate).get());
}

}  // namespace

Folded RunSetup(const Program& program,
                const std::vector<const Storage*>& constants) {
  if (program.setup.empty()) return {};
  std::vector<bool> is_read;
  for (const Usage& usage : UsageOf(program))
    is_read.push_back(usage.first <= usage.last);

  Folded folded = FindShared(program, constants);
  const auto calls = FindCallsToRun(program, folded, is_read);
  for (const std::size_t call : calls)
    Run(program, program.setup[call], constants, folded);
  // Launches on any stream may read them from now on.
  if (IsGpu(program.device) && !calls.empty()) Synchronize(Handle());

  for (const std::size_t call : calls) {
    const std::vector<Access>& accesses = program.setup[call].accesses;
    for (std::size_t i = 0; i < accesses.size(); ++i) {
      if (Writes(accesses[i].role))
        folded.recipes[call]->Share(i, folded.buffers[accesses[i].view.buffer]);
    }
  }
  for (BufferId id = 0; id < is_read.size(); ++id) {
    if (!is_read[id]) folded.buffers[id].reset();
  }
  return folded;
}

}  // namespace infini::ops::graph
