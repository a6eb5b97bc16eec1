#ifndef GRAPH_PLAN_H_
#define GRAPH_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "eager/kernel.h"
#include "graph/memory_plan.h"
#include "graph/native_replay.h"
#include "graph/program.h"
#include "infini/graph.h"

namespace infini::ops::graph {

// A program compiled to a flat list of prepared steps, with its arena. Its
// buffers must not overlap one another.
class Plan {
 public:
  // `constants` has the storage of each constant buffer, and null elsewhere.
  Plan(const Program& program, const std::vector<const Storage*>& constants,
       const GraphOptions& options);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  // Says where a buffer that is neither constant nor temporary begins.
  void Bind(BufferId buffer, std::uintptr_t address);

  // For the CPU.
  void Run() const;
  // For a GPU, and else null.
  NativeReplay* native() { return native_ ? &*native_ : nullptr; }

  const Storage& arena() const { return *arena_; }

 private:
  struct Step {
    StepFunction run;
    const void* state;
    std::byte* const* pointers;
    std::size_t chunks;
    // Of the steps from here on, how many are independent and share a wave.
    std::size_t wave_size;
    const Operator* op;
  };

  // An entry of `pointers_` that points into some buffer.
  struct Reference {
    std::size_t pointer;
    std::size_t offset;
  };

  struct PreparedNode;

  std::vector<PreparedNode> PrepareNodes(
      const Program& program, const std::vector<const Storage*>& constants);
  void FormWaves(const Program& program, std::vector<PreparedNode>& nodes);
  MemoryPlan PlaceInArena(const Program& program,
                          const std::vector<PreparedNode>& nodes, bool reuse);
  void MakeNative(const Program& program, std::vector<PreparedNode> nodes,
                  const MemoryPlan& memory, bool overlap);
  static void RunWave(const Step* first);

  std::vector<Step> steps_;
  std::vector<std::uint64_t> states_;
  std::vector<std::byte*> pointers_;
  std::vector<std::vector<Reference>> references_;  // By buffer.
  std::shared_ptr<Storage> arena_;
  std::optional<NativeReplay> native_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_PLAN_H_
