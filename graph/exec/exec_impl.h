#ifndef GRAPH_EXEC_EXEC_IMPL_H_
#define GRAPH_EXEC_EXEC_IMPL_H_

#include <cstddef>
#include <cstdint>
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

namespace infini::ops::graph {

void RequireSameLayout(const char* name, const Tensor& given,
                       const Tensor& recorded);

// The implementation of GraphExec: a recording, where its buffers now lie, and
// a plan that is right for how they overlap there.
class ExecImpl {
 public:
  // Launches of execs that share an `arena` must be serialised.
  ExecImpl(std::shared_ptr<const Recording> recording, GraphOptions options,
           std::shared_ptr<Arena> arena = std::make_shared<Arena>());
  ~ExecImpl();

  // What `arena_bytes` would be. Allocates no tensor.
  static std::size_t ArenaBytesOf(const Recording& recording,
                                  const GraphOptions& options);

  void Rebind(const Tensor& recorded, const Tensor& replacement);
  std::vector<OwnedTensor> Call(const Handle& handle, Span<Tensor> arguments);
  GraphProfile Profile(const Handle& handle, Span<Tensor> arguments,
                       std::size_t runs);
  std::string Explain();
  std::string Draw();
  std::size_t arena_bytes() const;
  const Program& program() const { return recording_->program; }

 private:
  void CheckArguments(Span<Tensor> arguments) const;
  // Brings the plan up to date for one call, and returns its results.
  std::vector<OwnedTensor> BindCall(const Handle& handle,
                                    Span<Tensor> arguments);
  std::vector<OwnedTensor> Run(const Handle& handle, Span<Tensor> arguments);
  std::vector<OwnedTensor> RecordInto(CallRecorder& recorder,
                                      const Handle& handle,
                                      Span<Tensor> arguments) const;
  // These put in `storages_` what a call is given, and add what the exec holds.
  void ListStoragesOfCall(Span<Tensor> arguments,
                          const std::vector<OwnedTensor>& results);
  void AddOwnStorages();
  // Tells custom operators and plug-ins about all of those, if the graph has
  // any.
  std::optional<StorageScope> ShowStorages(
      Span<Tensor> arguments, const std::vector<OwnedTensor>& results);
  // Returns whether someone else is capturing the stream natively.
  bool NoteGpuUse(void* stream, Span<Tensor> arguments,
                  const std::vector<OwnedTensor>& results);
  Tensor LocateBound(const View& view) const;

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
  const GraphOptions options_;
  std::shared_ptr<Arena> arena_;

  mutable LaunchMutex mutex_{[this] { StartAfresh(); }};
  std::vector<Binding> bindings_;
  std::vector<BufferId> moved_;  // Since the plan was last brought up to date.
  std::vector<bool> is_moved_;
  std::vector<Placement> placements_;  // As the plan has them.
  bool planned_apart_ = true;
  std::unique_ptr<Plan> plan_;
  std::optional<std::size_t> arena_generation_;  // As the plan has it.
  // The stream that the GPU's allocator knows to be using all of our memory.
  std::optional<void*> noted_stream_;
  std::vector<const Storage*> storages_;  // Kept only for its capacity.
  const bool touches_host_;
  const bool has_foreign_code_;
  const bool has_collectives_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_EXEC_IMPL_H_
