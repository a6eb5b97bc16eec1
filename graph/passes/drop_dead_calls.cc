// Dead code elimination: drops the calls whose results are never read, unless
// they may fail.
#include <algorithm>

#include "graph/ir/traits.h"
#include "graph/passes/edit.h"
#include "graph/passes/passes.h"

namespace infini::ops::graph {

Program DropDeadCalls(Program program, Remarks& remarks) {
  std::vector<bool> is_read_later(program.buffers.size());
  const auto matters = [&](const Access& access) {
    const BufferId id = access.view.buffer;
    return Writes(access.role) &&
           (program.buffers[id].kind != Buffer::Kind::kTemporary ||
            is_read_later[id]);
  };
  std::vector<bool> dropped(program.nodes.size());
  for (std::size_t i = program.nodes.size(); i-- > 0;) {
    const Node& node = program.nodes[i];
    dropped[i] = !MayFail(node) && std::ranges::none_of(node.accesses, matters);
    if (dropped[i]) {
      remarks.Add(node, "dropped ", node.op->name, ": nothing reads it");
      continue;
    }
    for (const Access& access : node.accesses) {
      if (Reads(access.role)) is_read_later[access.view.buffer] = true;
    }
  }
  DropNodes(program, dropped);
  return program;
}

}  // namespace infini::ops::graph
