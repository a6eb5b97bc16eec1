#ifndef GRAPH_EXEC_EXEC_IMPL_H_
#define GRAPH_EXEC_EXEC_IMPL_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "eager/dispatch/call_recorder.h"
#include "eager/dispatch/foreign.h"
#include "graph/exec/arena.h"
#include "graph/exec/launch_mutex.h"
#include "graph/ir/coalesce.h"
#include "graph/ir/program.h"
#include "graph/passes/remarks.h"
#include "graph/plan/plan.h"
#include "infini/graph.h"
#include "infini/rt/fallbacks.h"

namespace infini::ops::graph {

void RequireSameLayout(const char* name, const Tensor& given,
                       const Tensor& recorded);

// Where a parameter or a result lies for one launch.
struct BoundBuffer {
  BufferId buffer;
  std::uintptr_t address;  // Of its first byte.
  const Storage* storage;  // May be null.
};

// The implementation of GraphExec: a recording, where its buffers now lie, and
// a plan that is right for how they overlap there.
class ExecImpl {
 public:
  // Launches of execs that share an `arena` must be serialised.
  ExecImpl(std::shared_ptr<const Recording> recording, GraphOptions options,
           std::shared_ptr<Arena> arena = std::make_shared<Arena>());
  // Lets go of the recording's nodes, which are half of an exec's memory, and
  // makes them again if it must plan again.
  ExecImpl(std::function<Recording()> make, GraphOptions options,
           std::shared_ptr<Arena> arena);
  ~ExecImpl();

  // What `arena_bytes` would be. Allocates no tensor.
  static std::size_t ArenaBytesOf(const Recording& recording,
                                  const GraphOptions& options);

  void Rebind(const Tensor& recorded, const Tensor& replacement);
  // `bound` has an entry for each parameter and each result buffer.
  void Launch(const Handle& handle, Span<BoundBuffer> bound = {});
  GraphProfile Profile(const Handle& handle, Span<BoundBuffer> bound,
                       std::size_t runs);
  // Whether a GPU would have to capture again to find `buffer` at `address`.
  bool MustRecapture(BufferId buffer, std::uintptr_t address) const;
  // For a view of a borrowed or a constant buffer.
  Tensor LocateBound(const View& view) const {
    return bindings_[view.buffer].Locate(view);
  }
  std::string Explain();
  std::string Draw();
  std::size_t arena_bytes() const;
  const Program& program() const { return recording_->program; }

 private:
  // Brings the plan up to date for one launch.
  void Bind(Span<BoundBuffer> bound);
  void RecordInto(CallRecorder& recorder, const Handle& handle) const;
  // These fill `storages_`: with what a launch is given, then with our own.
  void ListStorages(Span<BoundBuffer> bound);
  void AddOwnStorages();
  // Tells foreign code about all of those, if the graph has any.
  std::optional<StorageScope> ShowStorages(Span<BoundBuffer> bound);
  // Returns whether someone else is capturing the stream natively.
  bool NoteGpuUse(void* stream, Span<BoundBuffer> bound);

  void Move(BufferId buffer, std::uintptr_t address);
  bool OverlapMayHaveChanged() const;
  void UpdatePlan();
  // The plan does not keep its program, which is large and seldom asked for.
  Program Compile(const std::vector<Placement>& placements,
                  Remarks& remarks) const;
  void Replan(std::vector<Placement> placements);
  void StartAfresh();
  void BindInPlan(BufferId buffer);
  const Storage& BindArena();

  // It keeps the recorded tensors alive, so their addresses stay unique keys.
  const std::shared_ptr<const Recording> recording_;
  std::function<Recording()> remake_;  // If `recording_` lacks its nodes.
  const GraphOptions options_;
  std::shared_ptr<Arena> arena_;

  mutable LaunchMutex mutex_{[this] { StartAfresh(); }};
  std::vector<Binding> bindings_;
  std::vector<BufferId> moved_;  // Since the plan was last brought up to date.
  std::vector<bool> is_moved_;
  std::vector<Placement> placements_;  // As the plan has them.
  bool planned_apart_ = true;
  std::unique_ptr<Plan> plan_;
  std::vector<rt::Fallback> fallbacks_;          // Of that plan.
  std::optional<std::size_t> arena_generation_;  // As the plan has it.
  // The stream that the GPU's allocator knows to be using all of our memory.
  std::optional<void*> noted_stream_;
  std::vector<const Storage*> storages_;  // Kept only for its capacity.
  const std::size_t call_count_;
  const bool touches_host_;
  const bool has_foreign_code_;
  const bool has_collectives_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_EXEC_IMPL_H_
