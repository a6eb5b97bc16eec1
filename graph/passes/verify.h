#ifndef GRAPH_PASSES_VERIFY_H_
#define GRAPH_PASSES_VERIFY_H_

#include "graph/ir/program.h"

namespace infini::ops::graph {

// Throws std::logic_error, which names `pass`, if `after` is malformed or has
// lost an effect or an order that `before` had.
void Verify(const char* pass, const Program& before, const Program& after);

}  // namespace infini::ops::graph

#endif  // GRAPH_PASSES_VERIFY_H_
