// A program that has been through the passes, shown to people.
#ifndef GRAPH_INSPECT_INSPECT_H_
#define GRAPH_INSPECT_INSPECT_H_

#include <cstddef>
#include <string>

#include "graph/ir/program.h"
#include "graph/passes/remarks.h"
#include "graph/plan/plan.h"
#include "infini/rt/fallbacks.h"

namespace infini::ops::graph {

// `plan` was made from `program`, and that from a recording of `calls`.
std::string Explain(std::size_t calls, const Program& program, const Plan& plan,
                    const Remarks& remarks, Span<rt::Fallback> fallbacks);

// In Graphviz's language.
std::string Draw(const Program& program);

// Replays `runs` times, a step at a time.
GraphProfile Measure(const Program& program, const Plan& plan,
                     const Handle& handle, std::size_t runs);

}  // namespace infini::ops::graph

#endif  // GRAPH_INSPECT_INSPECT_H_
