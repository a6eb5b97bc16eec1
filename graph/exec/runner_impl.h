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
#include "graph/exec/staging.h"

namespace infini::ops::graph {

// Behind a Runner: the execs of one graph, by their sizes.
class RunnerImpl {
 public:
  RunnerImpl(std::shared_ptr<const Recording> recording,
             const RunnerOptions& options);

  const Recording& recording() const { return *recording_; }
  const Interface& interface() const { return interface_; }
  const GraphOptions& options() const { return options_; }
  // An extent of a state that is left out has its bound size. With `partial`,
  // any other has its captured size.
  std::shared_ptr<const Fit> FitOf(Sizes sizes, bool partial);
  // The extents that the bound states set.
  Sizes BoundSizes() const;

  // `tensors.arguments` are the inputs alone. If `expected` is given, the run
  // fails unless the bound states still have those sizes.
  std::vector<OwnedTensor> Run(const Handle& handle, RunTensors tensors,
                               const Sizes* expected = nullptr);
  GraphProfile Profile(const Handle& handle, RunTensors tensors,
                       std::size_t runs);

  template <typename Work>
  auto WithExec(const Fit& fit, const Work& work) {
    const std::lock_guard lock(mutex_);
    return work(*TargetFor(fit).exec);
  }

  OwnedTensor State(std::string_view name) const;
  void BindState(std::string_view name, const Tensor& tensor);
  void ResetStates(const Handle& handle);

  RunnerCounts counts() const;

 private:
  using Execs = std::list<std::pair<SizeList, Staging::Target>>;
  using States = std::vector<OwnedTensor>;
  class PreparedRun;

  std::shared_ptr<const States> states() const;
  bool IsSized(std::size_t state) const { return is_sized_[state]; }
  std::size_t IndexOfState(std::string_view name) const;
  Tensor RecordedState(std::size_t index) const;
  Staging::Target& TargetFor(const Fit& fit);
  template <typename Work>
  std::vector<OwnedTensor> Launch(const Handle& handle, PreparedRun& run,
                                  const Work& work);
  void StartAfresh();
  void SwitchTo(const Handle& handle);

  const std::shared_ptr<const Recording> recording_;
  const Interface interface_;
  const GraphOptions options_;
  const std::size_t max_execs_;
  const bool returns_views_;
  std::vector<bool> is_sized_;  // By state.
  bool uses_gpu_ = false;
  Fitter fitter_{interface_, {interface_.extents}};

  // Replaced under both locks, so that a batcher can read it during a run.
  mutable rt::ForkSafeMutex states_mutex_;
  std::shared_ptr<const States> states_;

  mutable LaunchMutex mutex_{[this] { StartAfresh(); }};
  std::shared_ptr<Arena> arena_ = std::make_shared<Arena>();
  std::unique_ptr<Staging> staging_ =
      std::make_unique<Staging>(interface_, returns_views_);
  // The stream and the native capture that last used the arena and the slots.
  std::pair<void*, std::uint64_t> last_user_;
  Execs execs_;  // The most recently used first.
  std::map<SizeList, Execs::iterator, InOrder> by_sizes_;
  RunnerCounts counts_;
};

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_RUNNER_IMPL_H_
