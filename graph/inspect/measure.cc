#include <chrono>

#include "eager/core/backend.h"
#include "graph/inspect/inspect.h"
#include "graph/ir/names.h"

namespace infini::ops::graph {

GraphProfile Measure(const Program& program, const Plan& plan,
                     const Handle& handle, std::size_t runs) {
  GraphProfile profile;
  for (Nodes step : StepsOf(program.nodes)) {
    profile.steps.push_back({NameOf(step), NameCalls(step),
                             NameResults(program, step),
                             std::vector<GraphProfile::Interval>(runs)});
  }
  const auto run_step = [&](std::size_t step) {
    if (!IsGpu(program.device)) return plan.schedule().Run(step, step + 1);
    void* stream = handle.stream();
    plan.IssueStep(step, {stream, rt::Gpu::Find()->FaultOf(stream)});
    Synchronize(handle);
  };

  using Clock = std::chrono::steady_clock;
  if (IsGpu(program.device)) Synchronize(handle);
  const Clock::time_point start = Clock::now();
  double begin = 0;
  for (std::size_t run = 0; run < runs; ++run) {
    for (std::size_t step = 0; step < profile.steps.size(); ++step) {
      run_step(step);
      const double end =
          std::chrono::duration<double>(Clock::now() - start).count();
      profile.steps[step].runs[run] = {begin, end - begin};
      begin = end;
    }
  }
  return profile;
}

}  // namespace infini::ops::graph
