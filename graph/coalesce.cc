#include "graph/coalesce.h"

#include <algorithm>
#include <limits>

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

Program Coalesce(const Program& program,
                 const std::vector<Placement>& placements) {
  Program merged{program.device};
  for (BufferId id = 0; id < placements.size(); ++id) {
    const Buffer& part = program.buffers[id];
    if (placements[id].group == merged.buffers.size())
      merged.buffers.push_back(part);
    Buffer& whole = merged.buffers[placements[id].group];
    whole.bytes = std::max(whole.bytes, placements[id].offset + part.bytes);
    whole.alignment = std::max(whole.alignment, part.alignment);
    whole.written |= part.written;
  }

  const auto move = [&](const View& view) {
    const Placement& placement = placements[view.buffer];
    return View(placement.group, placement.offset + view.offset(), view.layout);
  };
  merged.nodes.reserve(program.nodes.size());
  for (const Node& node : program.nodes) {
    Node& copy = merged.nodes.emplace_back(Node{node.op, node.attributes, {}});
    copy.accesses.reserve(node.accesses.size());
    for (const Access& access : node.accesses)
      copy.accesses.push_back({move(access.view), access.slot, access.role});
  }
  for (const View& view : program.parameters)
    merged.parameters.push_back(move(view));
  for (const View& view : program.results) merged.results.push_back(move(view));
  return merged;
}

}  // namespace infini::ops::graph
