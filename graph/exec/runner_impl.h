#ifndef GRAPH_EXEC_RUNNER_IMPL_H_
#define GRAPH_EXEC_RUNNER_IMPL_H_

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/exec/exec_impl.h"
#include "graph/exec/fit.h"
#include "graph/exec/interface.h"
#include "graph/exec/launch_mutex.h"

namespace infini::ops::graph {

// The implementation of Runner: the execs of one recording, by their sizes.
class RunnerImpl {
 public:
  RunnerImpl(std::shared_ptr<const Recording> recording,
             const RunnerOptions& options);

  const Recording& recording() const { return *recording_; }
  const Interface& interface() const { return interface_; }
  std::shared_ptr<const Fit> FitOf(const Sizes& sizes) {
    return fitter_.Find(sizes);
  }
  const GraphOptions& options() const { return options_; }

  std::vector<OwnedTensor> Run(const Handle& handle, Span<Tensor> inputs);
  GraphProfile Profile(const Handle& handle, Span<Tensor> inputs,
                       std::size_t runs);

  // Calls `work` with the exec that runs `sizes`.
  template <typename Work>
  auto WithExec(const Sizes& sizes, const Work& work) {
    const std::shared_ptr<const Fit> fit = FitOf(sizes);
    const std::lock_guard lock(mutex_);
    return work(ExecFor(fit->padded));
  }

  OwnedTensor State(std::string_view name) const;
  void BindState(std::string_view name, const Tensor& tensor);
  void ResetStates(const Handle& handle);

  RunnerCounts counts() const;

 private:
  using Execs = std::list<std::pair<Sizes, std::unique_ptr<ExecImpl>>>;
  // Tensors cannot be assigned.
  using States = std::vector<std::optional<OwnedTensor>>;

  std::shared_ptr<const Fit> FitOf(Span<Tensor> inputs);
  ExecImpl& ExecFor(const Sizes& buckets);
  void StartAfresh();
  void SwitchTo(const Handle& handle);
  std::size_t IndexOfState(std::string_view name) const;
  Tensor RecordedState(std::size_t index) const;
  std::vector<Tensor> FindWrittenMemory(const States& states) const;

  const std::shared_ptr<const Recording> recording_;
  const Interface interface_;
  const GraphOptions options_;
  const std::size_t max_execs_;
  Fitter fitter_{*recording_, interface_};

  mutable LaunchMutex mutex_{[this] { StartAfresh(); }};
  std::shared_ptr<Arena> arena_ = std::make_shared<Arena>();
  std::optional<void*> stream_;  // The last to use the arena.
  Execs execs_;                  // The most recently used first.
  std::map<Sizes, Execs::iterator> by_sizes_;
  States states_;
  std::vector<Tensor> written_;  // The caller's memory, inputs aside.
  RunnerCounts counts_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_RUNNER_IMPL_H_
