#include <iomanip>
#include <sstream>
#include <vector>

#include "graph/inspect/inspect.h"
#include "graph/ir/dependencies.h"
#include "graph/ir/names.h"

namespace infini::ops::graph {
namespace {

// The tensors that `reader` takes from `writer`. Empty if it only must wait.
std::string NamePassed(Nodes writer, Nodes reader) {
  for (const Node& from : writer) {
    for (const Access& write : from.accesses) {
      for (const Node& to : reader) {
        for (const Access& read : to.accesses) {
          if (Writes(write.role) && Reads(read.role) &&
              write.view.buffer == read.view.buffer &&
              write.view.range().Intersects(read.view.range()))
            return NameOf(read.view.layout);
        }
      }
    }
  }
  return {};
}

void DrawKernels(const Program& program, std::ostream& out) {
  std::size_t index = 0;
  for (Nodes step : StepsOf(program.nodes)) {
    const std::vector<Nodes> kernels = KernelsOf(step);
    if (kernels.size() > 1) {
      out << "  subgraph cluster_" << index
          << " {\n  label=\"one step\"; style=dashed; color=gray50;\n";
    }
    for (Nodes kernel : kernels) {
      out << "  k" << index++ << " [label="
          << std::quoted(NameOf(kernel) + "\n" + NameCalls(kernel))
          << (kernel.size() > 1 ? ", fillcolor=lightblue" : "") << "];\n";
    }
    if (kernels.size() > 1) out << "  }\n";
  }
}

// Weights would drown the picture, so constants are left out.
void DrawOutsideMemory(const Program& program,
                       const std::vector<Nodes>& kernels, std::ostream& out) {
  std::vector<bool> is_drawn(program.buffers.size());
  std::vector<bool> is_written(program.buffers.size());
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    for (const Node& node : kernels[i]) {
      for (const Access& access : node.accesses) {
        const BufferId id = access.view.buffer;
        const Buffer& buffer = program.buffers[id];
        if ((!buffer.is_callers() && buffer.kind != Buffer::Kind::kResult) ||
            access.role == Role::kLayout)
          continue;
        if (!is_drawn[id]) {
          out << "  b" << id << " [shape=ellipse, fillcolor=lightyellow, label="
              << std::quoted(NameOf(access.view.layout)) << "];\n";
        }
        is_drawn[id] = true;
        if (Reads(access.role) && !is_written[id])
          out << "  b" << id << " -> k" << i << ";\n";
        if (Writes(access.role)) {
          out << "  k" << i << " -> b" << id << ";\n";
          is_written[id] = true;
        }
      }
    }
  }
}

}  // namespace

std::string Draw(const Program& program) {
  std::ostringstream out;
  out.exceptions(std::ios::badbit);  // Else a lack of memory cuts it short.
  out << "strict digraph {\n"
         "  graph [fontname=Helvetica, fontsize=10];\n"
         "  node [fontname=Helvetica, shape=box, style=filled, "
         "fillcolor=white];\n"
         "  edge [fontname=Helvetica, fontsize=10];\n";
  DrawKernels(program, out);
  const std::vector<Nodes> kernels = KernelsOf(program.nodes);
  DrawOutsideMemory(program, kernels, out);
  const Dependencies before = FindDependencies(TouchesOf(program, kernels));
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    for (std::size_t earlier : before[i]) {
      const std::string passed = NamePassed(kernels[earlier], kernels[i]);
      out << "  k" << earlier << " -> k" << i;
      if (passed.empty()) {
        out << " [style=dotted];\n";
      } else {
        out << " [label=" << std::quoted(" " + passed) << "];\n";
      }
    }
  }
  out << "}\n";
  return out.str();
}

}  // namespace infini::ops::graph
