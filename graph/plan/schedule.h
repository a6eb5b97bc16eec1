#ifndef GRAPH_PLAN_SCHEDULE_H_
#define GRAPH_PLAN_SCHEDULE_H_

#include <cstddef>
#include <deque>
#include <vector>

#include "eager/core/kernel.h"

namespace infini::ops::graph {

// A kernel's step, with where its state and its pointers lie for good.
struct Task {
  StepFunction run;
  const void* state;
  std::byte* const* pointers;
  std::size_t chunks;
  std::size_t cost;
  const char* name;  // For errors.
};

// How a CPU runs a plan. Work that is too small to share stays on the launching
// thread, and no other waits for it. The rest forms parallel regions, whose
// chunks all threads claim.
class Schedule {
 public:
  // Appends a step of independent kernels, each a sequence of tasks.
  void AddStep(const std::vector<Span<Task>>& kernels);

  void Run(std::size_t first_step, std::size_t end_step) const;

  // Whether several threads may work on the step.
  bool is_shared(std::size_t step) const;

 private:
  struct Entry {
    StepFunction run;
    const void* state;
    std::byte* const* pointers;
    std::size_t chunk;
    const char* name;
  };

  class ParallelRegion {
   public:
    explicit ParallelRegion(std::vector<Task> tasks);
    static void Run(const void* region, Frame frame, std::size_t chunk);

   private:
    // One task of many chunks, or several tasks that make one chunk together.
    struct Share {
      std::size_t first_chunk;
      Span<Task> tasks;
    };

    std::vector<Task> tasks_;
    std::vector<Share> shares_;
    std::size_t chunks_ = 0;
  };

  void AddIndependent(std::vector<Task> tasks);
  void AddInline(const Task& task);

  std::vector<Entry> entries_;
  std::vector<std::size_t> step_begins_ = {0};
  std::deque<ParallelRegion> regions_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_PLAN_SCHEDULE_H_
