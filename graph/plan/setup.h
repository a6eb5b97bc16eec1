#ifndef GRAPH_PLAN_SETUP_H_
#define GRAPH_PLAN_SETUP_H_

#include <memory>
#include <vector>

#include "graph/ir/program.h"
#include "graph/plan/recipe.h"

namespace infini::ops::graph {

struct Folded {
  // By buffer, the memory of each folded one that the nodes read; or empty.
  std::vector<std::shared_ptr<Storage>> buffers;
  // One for each call of the set-up. Other programs find the memory by them.
  std::vector<std::shared_ptr<Recipe>> recipes;
};

// Runs as much of the program's set-up as no other program holds the results
// of. `constants` is as for a Plan.
Folded RunSetup(const Program& program,
                const std::vector<const Storage*>& constants);

// As RunSetup, as far as a plan's layout can tell. It runs nothing.
Folded MockSetup(const Program& program);

}  // namespace infini::ops::graph

#endif  // GRAPH_PLAN_SETUP_H_
