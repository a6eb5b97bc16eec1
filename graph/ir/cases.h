// A graph may hold several recordings of one function. A run takes the first
// whose guards hold.
#ifndef GRAPH_IR_CASES_H_
#define GRAPH_IR_CASES_H_

#include <cstddef>

#include "graph/ir/program.h"

namespace infini::ops::graph {

inline constexpr std::size_t kMaxCases = 16;

// Throws unless both take and give the same tensors, and neither has a state.
void RequireSameFunction(const Recording& first, const Recording& other);

}  // namespace infini::ops::graph

#endif  // GRAPH_IR_CASES_H_
