#ifndef GRAPH_PLAN_MEMORY_PLAN_H_
#define GRAPH_PLAN_MEMORY_PLAN_H_

#include <cstddef>
#include <vector>

namespace infini::ops::graph {

// Liveness: memory that is in use from one moment to another, both included.
struct Lifetime {
  std::size_t bytes;
  std::size_t first;
  std::size_t last;
};

struct MemoryPlan {
  std::vector<std::size_t> offsets;  // One for each lifetime; aligned.
  std::size_t arena_bytes = 0;
  std::size_t live_bytes = 0;  // The most at one moment: no arena is smaller.
};

// Places blocks in one arena, disjoint wherever their lifetimes overlap.
MemoryPlan PlanMemory(const std::vector<Lifetime>& lifetimes);

}  // namespace infini::ops::graph

#endif  // GRAPH_PLAN_MEMORY_PLAN_H_
