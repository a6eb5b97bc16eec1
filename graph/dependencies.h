#ifndef GRAPH_DEPENDENCIES_H_
#define GRAPH_DEPENDENCIES_H_

#include <cstddef>
#include <vector>

#include "graph/program.h"

namespace infini::ops::graph {

// For each node, in ascending order: the last writers of the bytes that it
// touches, and the readers since then of the bytes that it writes.
using Dependencies = std::vector<std::vector<std::size_t>>;

// Some bytes of one of several separate memories.
struct Touch {
  std::size_t memory;
  ByteRange range;
  bool writes;
};

// What each node touches, with each buffer a memory of its own.
std::vector<std::vector<Touch>> TouchesOf(const Program& program);

Dependencies FindDependencies(const std::vector<std::vector<Touch>>& nodes);

inline Dependencies FindDependencies(const Program& program) {
  return FindDependencies(TouchesOf(program));
}

// Whether the program certainly writes each byte of `buffer` before reading it.
bool IsWrittenBeforeRead(const Program& program, BufferId buffer);

}  // namespace infini::ops::graph

#endif  // GRAPH_DEPENDENCIES_H_
