#ifndef GRAPH_SETUP_H_
#define GRAPH_SETUP_H_

#include <memory>
#include <vector>

#include "graph/program.h"

namespace infini::ops::graph {

// Runs the program's set-up. Returns, by buffer, the memory of each folded one
// that its nodes read. `constants` is as for a Plan.
std::vector<std::shared_ptr<Storage>> RunSetup(
    const Program& program, const std::vector<const Storage*>& constants);

}  // namespace infini::ops::graph

#endif  // GRAPH_SETUP_H_
