// A temporary that is overwritten whole begins a new live range, as a new
// buffer. Later passes then find most temporaries written only once.
#include <algorithm>
#include <numeric>

#include "graph/ir/traits.h"
#include "graph/passes/passes.h"

namespace infini::ops::graph {
namespace {

// Any other kernel works on a copy of an input that its result overlaps, and
// its rounding may depend on that copy's layout.
bool MayPartWithInputs(const Node& node, BufferId result) {
  return node.op->elementwise ||
         std::ranges::count(node.accesses, result, [](const Access& access) {
           return access.view.buffer;
         }) == 1;
}

}  // namespace

Program SplitTemporaries(Program program, Remarks& /*remarks*/) {
  std::vector<BufferId> latest(program.buffers.size());
  std::iota(latest.begin(), latest.end(), 0);
  std::vector<bool> is_written(latest.size());
  for (Node& node : program.nodes) {
    // Decided first, since the inputs are still in the old live range.
    const auto begins_life =
        std::ranges::find_if(node.accesses, [&](const Access& access) {
          return access.role == Role::kResult &&
                 is_written[access.view.buffer] &&
                 IsWholeTemporary(program, access.view) &&
                 MayPartWithInputs(node, access.view.buffer);
        });
    const bool splits = begins_life != node.accesses.end();
    const BufferId original = splits ? begins_life->view.buffer : 0;
    for (Access& access : node.accesses) {
      if (Writes(access.role)) is_written[access.view.buffer] = true;
      access.view.MoveTo(latest[access.view.buffer]);
    }
    if (!splits) continue;
    latest[original] = program.buffers.size();
    program.buffers.push_back(program.buffers[original]);
    begins_life->view.MoveTo(latest[original]);
  }
  return program;
}

}  // namespace infini::ops::graph
