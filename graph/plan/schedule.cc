#include "graph/plan/schedule.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "infini/ops/error.h"
#include "infini/rt/threads.h"

namespace infini::ops::graph {
namespace {

// Below this, moving the data between cores costs what a second one saves.
constexpr std::size_t kWorthSharing = 2 * kChunkCost;

}  // namespace

Schedule::ParallelRegion::ParallelRegion(std::vector<Task> tasks)
    : tasks_(std::move(tasks)) {
  // The largest chunks first, so that small ones even out the end.
  std::ranges::stable_sort(tasks_, std::greater(), [](const Task& task) {
    return task.cost / task.chunks;
  });
  std::size_t last_cost = kChunkCost;
  for (const Task& task : tasks_) {
    if (task.chunks == 1 && last_cost < kChunkCost) {
      Span<Task>& shared = shares_.back().tasks;
      shared = {shared.data(), shared.size() + 1};
      last_cost += task.cost;
    } else {
      shares_.push_back({chunks_, {&task, 1}});
      chunks_ += task.chunks;
      last_cost = task.chunks == 1 ? task.cost : kChunkCost;
    }
  }
}

void Schedule::ParallelRegion::Run(const void* region, Frame /*frame*/,
                                   std::size_t /*chunk*/) {
  const auto* self = static_cast<const ParallelRegion*>(region);
  rt::ForEachChunk(self->chunks_, [self](std::size_t chunk) {
    const Share& share = *std::prev(std::ranges::upper_bound(
        self->shares_, chunk, {}, &Share::first_chunk));
    for (const Task& task : share.tasks)
      task.run(task.state, {task.pointers, nullptr}, chunk - share.first_chunk);
  });
}

// Kernels are lined up by their last tasks, which do most of the work.
void Schedule::AddStep(const std::vector<Span<Task>>& kernels) {
  std::size_t longest = 0;
  for (Span<Task> kernel : kernels) longest = std::max(longest, kernel.size());
  for (std::size_t left = longest; left > 0; --left) {
    std::vector<Task> tasks;
    for (Span<Task> kernel : kernels) {
      if (kernel.size() < left) continue;
      const Task& task = kernel[kernel.size() - left];
      if (task.cost == 0) {
        AddInline(task);
      } else {
        tasks.push_back(task);
      }
    }
    AddIndependent(std::move(tasks));
  }
  step_begins_.push_back(entries_.size());
}

void Schedule::AddIndependent(std::vector<Task> tasks) {
  std::size_t cost = 0;
  std::size_t chunks = 0;
  for (const Task& task : tasks) {
    cost += task.cost;
    chunks += task.chunks;
  }
  if (cost < kWorthSharing || chunks == 1) {
    for (const Task& task : tasks) AddInline(task);
    return;
  }
  const char* name = tasks[0].name;
  entries_.push_back({&ParallelRegion::Run,
                      &regions_.emplace_back(std::move(tasks)), nullptr, 0,
                      name});
}

void Schedule::AddInline(const Task& task) {
  for (std::size_t chunk = 0; chunk < task.chunks; ++chunk)
    entries_.push_back({task.run, task.state, task.pointers, chunk, task.name});
}

void Schedule::Run(std::size_t first_step, std::size_t end_step) const {
  const Entry* entry = entries_.data() + step_begins_[first_step];
  const Entry* const end = entries_.data() + step_begins_[end_step];
  try {
    for (; entry != end; ++entry)
      entry->run(entry->state, {entry->pointers, nullptr}, entry->chunk);
  } catch (const Error& error) {
    throw error.Within(entry->name);
  }
}

bool Schedule::is_shared(std::size_t step) const {
  return std::any_of(
      entries_.data() + step_begins_[step],
      entries_.data() + step_begins_[step + 1],
      [](const Entry& entry) { return entry.run == &ParallelRegion::Run; });
}

}  // namespace infini::ops::graph
