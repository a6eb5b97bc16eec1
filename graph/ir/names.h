// How steps and tensors are written for people.
#ifndef GRAPH_IR_NAMES_H_
#define GRAPH_IR_NAMES_H_

#include <cstddef>
#include <string>
#include <vector>

#include "graph/ir/program.h"

namespace infini::ops::graph {

// "2 x linear + silu + mul" for a fused kernel, and "{3 x linear}" or
// "{add, (mul + relu)}" for a step of several.
std::string NameOf(Nodes nodes);

// "float32[1, 64]"
std::string NameOf(const Tensor& layout);

// What the nodes leave in memory.
std::string NameResults(const Program& program, Nodes nodes);

// "2-5, 9", for numbers in any order.
std::string NameNumbers(std::vector<std::size_t> numbers);
std::string NameCalls(Nodes nodes);

}  // namespace infini::ops::graph

#endif  // GRAPH_IR_NAMES_H_
