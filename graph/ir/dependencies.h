#ifndef GRAPH_IR_DEPENDENCIES_H_
#define GRAPH_IR_DEPENDENCIES_H_

#include <cstddef>
#include <vector>

#include "graph/ir/program.h"

namespace infini::ops::graph {

// For each unit, in ascending order: the last writers of the bytes that it
// touches, and the readers since then of the bytes that it writes.
using Dependencies = std::vector<std::vector<std::size_t>>;

// Some bytes of one of several separate memories.
struct Touch {
  std::size_t memory;
  ByteRange range;
  bool writes;
};

// What each unit of nodes touches, with each buffer a memory of its own.
std::vector<std::vector<Touch>> TouchesOf(const Program& program,
                                          const std::vector<Nodes>& units);

Dependencies FindDependencies(const std::vector<std::vector<Touch>>& units);

// The order that a pass must keep. Beside memory it follows failure: when a
// call fails, the caller sees all writes before it and none after.
Dependencies FindOrder(const Program& program, const std::vector<Nodes>& units);

// Whether the program certainly writes each byte of `buffer` before reading it.
bool IsWrittenBeforeRead(const Program& program, BufferId buffer);

}  // namespace infini::ops::graph

#endif  // GRAPH_IR_DEPENDENCIES_H_
