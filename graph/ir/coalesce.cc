#include "graph/ir/coalesce.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace infini::ops::graph {

std::vector<Placement> GroupByOverlap(const std::vector<Buffer>& buffers,
                                      const std::vector<Binding>& bindings) {
  std::vector<Placement> placements;
  std::vector<BufferId> by_address;
  for (BufferId id = 0; id < buffers.size(); ++id) {
    placements.push_back({id, 0});
    if (buffers[id].is_callers() && buffers[id].bytes > 0 &&
        bindings[id].address != 0)
      by_address.push_back(id);
  }
  std::sort(by_address.begin(), by_address.end(), [&](BufferId a, BufferId b) {
    return bindings[a].address < bindings[b].address;
  });

  BufferId lowest = 0;
  std::uintptr_t end = 0;
  for (BufferId id : by_address) {
    const ByteRange range = bindings[id].RangeFor(buffers[id]);
    if (range.begin >= end) lowest = id;
    end = std::max(end, range.end);
    placements[id] = {lowest, range.begin - bindings[lowest].address};
  }

  constexpr BufferId kUnnumbered = std::numeric_limits<BufferId>::max();
  std::vector<BufferId> numbers(buffers.size(), kUnnumbered);
  BufferId count = 0;
  for (Placement& placement : placements) {
    if (numbers[placement.group] == kUnnumbered)
      numbers[placement.group] = count++;
    placement.group = numbers[placement.group];
  }
  return placements;
}

Program Coalesce(Program program, const std::vector<Placement>& placements) {
  const std::vector<Buffer> parts = std::exchange(program.buffers, {});
  for (BufferId id = 0; id < placements.size(); ++id) {
    const Buffer& part = parts[id];
    if (placements[id].group == program.buffers.size())
      program.buffers.push_back(part);
    Buffer& whole = program.buffers[placements[id].group];
    whole.bytes = std::max(whole.bytes, placements[id].offset + part.bytes);
    whole.alignment = std::max(whole.alignment, part.alignment);
    whole.written |= part.written;
  }

  const auto move = [&](View& view) {
    view.MoveTo(placements[view.buffer].group, placements[view.buffer].offset);
  };
  for (Node& node : program.nodes) {
    for (Access& access : node.accesses) move(access.view);
  }
  std::ranges::for_each(program.parameters, move);
  std::ranges::for_each(program.results, move);
  return program;
}

}  // namespace infini::ops::graph
