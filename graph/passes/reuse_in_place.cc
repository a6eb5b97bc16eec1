// Lets a new temporary take over the buffer of an input whose live range ends
// there.
#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "graph/ir/traits.h"
#include "graph/passes/passes.h"

namespace infini::ops::graph {
namespace {

// Whether `node` goes through `access` exactly as it would through `result`.
bool IsLike(const Program& program, const Node& node, const Access& access,
            const View& result) {
  return IsWholeTemporary(program, access.view) &&
         (access.role == Role::kResult || AllowsInPlace(node, access)) &&
         access.view.layout.dtype() == result.layout.dtype() &&
         access.view.layout.numel() == result.layout.numel();
}

// `maker` is the node of `kernel` that makes `result`.
bool CanOverwrite(const Program& program, Nodes kernel, const Node& maker,
                  const View& result, BufferId input) {
  for (const Node& node : kernel) {
    for (const Access& access : node.accesses) {
      if (access.view.buffer != input || access.role == Role::kLayout) continue;
      // With views of two shapes, a call would first copy its input.
      const bool is_done_in_time =
          &node < &maker || (&node == &maker && access.role == Role::kRead &&
                             IsSameLayout(access.view.layout, result.layout));
      if (!is_done_in_time || !IsLike(program, node, access, result))
        return false;
    }
  }
  return true;
}

}  // namespace

Program ReuseInPlace(Program program, Remarks& remarks) {
  std::vector<Usage> usage = UsageOf(program);
  std::vector<BufferId> aliases(program.buffers.size());
  std::iota(aliases.begin(), aliases.end(), 0);
  const auto move_home = [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      for (Access& access : program.nodes[i].accesses)
        access.view.MoveTo(aliases[access.view.buffer]);
    }
  };

  std::size_t end = 0;
  for (Nodes kernel : KernelsOf(program.nodes)) {
    const std::size_t begin = std::exchange(end, end + kernel.size());
    move_home(begin, end);
    // Each of its blocks reads all of the input.
    if (kernel[0].fusion == Fusion::kGemvGroup) continue;
    const auto find_input = [&](const Node& maker,
                                const View& result) -> std::optional<BufferId> {
      for (const Node& node :
           Nodes(kernel.data(), &maker - kernel.data() + 1)) {
        for (const Access& access : node.accesses) {
          const BufferId input = access.view.buffer;
          if (access.role == Role::kRead && usage[input].last < end &&
              CanOverwrite(program, kernel, maker, result, input))
            return input;
        }
      }
      return std::nullopt;
    };
    for (std::size_t i = begin; i < end; ++i) {
      const Node& node = program.nodes[i];
      for (const Access& access : node.accesses) {
        const BufferId made = access.view.buffer;
        if (access.role != Role::kResult || usage[made].first != i ||
            !IsWholeTemporary(program, access.view))
          continue;
        const std::optional<BufferId> input = find_input(node, access.view);
        if (!input) continue;
        remarks.Add(node, node.op->name, " writes over an input");
        aliases[made] = *input;
        usage[*input].last = usage[made].last;
        program.buffers[*input].alignment = std::max(
            program.buffers[*input].alignment, program.buffers[made].alignment);
        move_home(i, end);
      }
    }
  }
  return program;
}

}  // namespace infini::ops::graph
