// Constant folding: moves the calls that depend only on constants to the
// program's set-up. plan/setup.cc runs them, and packs weights among the
// results.
#include <algorithm>

#include "graph/ir/traits.h"
#include "graph/passes/edit.h"
#include "graph/passes/passes.h"

namespace infini::ops::graph {
namespace {

// A result may be this large, or twice its inputs, as a widened weight is.
// Execs share the larger ones, which they can only if no extent shapes them.
constexpr std::size_t kAlwaysWorthKeeping = std::size_t{64} << 10;

bool ReadsOnlyConstants(const Program& program, const Node& node) {
  return std::ranges::all_of(node.accesses, [&](const Access& access) {
    const Buffer::Kind kind = program.buffers[access.view.buffer].kind;
    return access.view.layout.device() == program.device &&
           (!Reads(access.role) || kind == Buffer::Kind::kConstant ||
            kind == Buffer::Kind::kFolded);
  });
}

bool IsWorthKeeping(const Program& program, const Node& node) {
  std::size_t read = 0;
  std::size_t written = 0;
  bool is_shared = true;
  for (const Access& access : node.accesses) {
    if (Reads(access.role)) read += access.view.range().size();
    if (!Writes(access.role)) continue;
    written += access.view.range().size();
    is_shared &= !program.buffers[access.view.buffer].follows_extent;
  }
  return written <= std::max(kAlwaysWorthKeeping, is_shared ? 2 * read : 0);
}

}  // namespace

Program FoldConstants(Program program, Remarks& remarks) {
  const std::vector<Usage> usage = UsageOf(program);
  std::vector<bool> dropped(program.nodes.size());
  for (std::size_t i = 0; i < program.nodes.size(); ++i) {
    const Node& node = program.nodes[i];
    if (!ReadsOnlyConstants(program, node) || MayFail(node) ||
        !OnlyDefinesValues(program, usage, node))
      continue;
    if (!IsWorthKeeping(program, node)) {
      remarks.Add(node, "did not fold ", node.op->name,
                  ": its result is too large to keep");
      continue;
    }
    remarks.Add(node, "folded ", node.op->name);
    for (const Access& access : node.accesses) {
      if (Writes(access.role))
        program.buffers[access.view.buffer].kind = Buffer::Kind::kFolded;
    }
    program.setup.push_back(node);
    dropped[i] = true;
  }
  DropNodes(program, dropped);
  return program;
}

}  // namespace infini::ops::graph
