#ifndef GRAPH_EXEC_COMPILER_FALLBACK_H_
#define GRAPH_EXEC_COMPILER_FALLBACK_H_

#include <string>

#include "eager/core/backend.h"
#include "infini/graph.h"
#include "infini/rt/gpu_compiler.h"

namespace infini::ops::graph {

// Returns `plan()`, which runs the passes and prepares the kernels. If one
// fails to compile, it keeps why in `compile_error`, and plans again as if
// there were no compiler. Later runs of the passes must be under
// rt::WithoutCompiler too.
template <typename MakePlan>
auto PlanOrFallBack(Device device, const GraphOptions& options,
                    std::string& compile_error, const MakePlan& plan) {
  const auto attempt = [&] {
    const rt::WithoutCompiler scope(compile_error);
    if (IsGpu(device) && options.optimize)
      rt::GpuCompiler::Find()->NoteIfAbsent();
    return plan();
  };
  try {
    return attempt();
  } catch (const rt::CompileError& error) {
    compile_error = error.what();
  }
  return attempt();
}

}  // namespace infini::ops::graph

#endif  // GRAPH_EXEC_COMPILER_FALLBACK_H_
