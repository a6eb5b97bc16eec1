// Makes one step of independent kernels of one sort, such as the matmuls for Q,
// K and V. Threads then need one barrier, and a GPU may need only one launch.
#include <algorithm>
#include <map>
#include <set>

#include "graph/ir/dependencies.h"
#include "graph/passes/edit.h"
#include "graph/passes/fuse.h"
#include "graph/passes/fusion_rules.h"
#include "graph/passes/passes.h"

namespace infini::ops::graph {
namespace {

constexpr std::size_t kMaxKernels = 32;
// A step's temporaries are all live at once. Kernels with more than this have
// enough work of their own.
constexpr std::size_t kMaxBytes = std::size_t{1} << 20;
// A kernel that moves up makes its temporaries live longer, so only one with a
// few may move far.
constexpr std::size_t kFewBytes = 4096;
constexpr std::size_t kLongReach = 64;
constexpr std::size_t kShortReach = 4;

// All elementwise kernels are one sort, and all matmuls another.
std::pair<Family, const Operator*> SortOf(Nodes kernel) {
  if (IsMatmul(kernel[0])) return {Family::kMatmul, nullptr};
  return {Family::kOther,
          IsElementwiseKernel(kernel) ? nullptr : kernel.back().op};
}

std::size_t TemporaryBytesWrittenBy(const Program& program, Nodes kernel) {
  std::size_t bytes = 0;
  for (const Node& node : kernel) {
    for (const Access& access : node.accesses) {
      const Buffer& buffer = program.buffers[access.view.buffer];
      if (Writes(access.role) && buffer.kind == Buffer::Kind::kTemporary)
        bytes += buffer.bytes;
    }
  }
  return bytes;
}

struct Step {
  std::size_t kernels = 0;
  std::size_t bytes = 0;
};

}  // namespace

Program BatchSiblings(Program program, Remarks& remarks) {
  const std::vector<Nodes> kernels = KernelsOf(program.nodes);
  const Dependencies before = FindOrder(program, kernels);
  std::vector<Step> steps;
  std::map<std::pair<Family, const Operator*>, std::set<std::size_t>> by_sort;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const std::size_t bytes = TemporaryBytesWrittenBy(program, kernels[i]);
    const std::size_t reach = bytes <= kFewBytes ? kLongReach : kShortReach;
    std::size_t earliest = steps.size() - std::min(steps.size(), reach);
    for (std::size_t earlier : before[i])
      earliest = std::max(earliest, places[earlier] + 1);

    std::set<std::size_t>& open = by_sort[SortOf(kernels[i])];
    const auto first = open.lower_bound(earliest);
    auto place = std::find_if(first, open.end(), [&](std::size_t step) {
      return steps[step].bytes + bytes <= kMaxBytes;
    });
    if (place == open.end()) {
      if (first != open.end()) {
        remarks.Add(kernels[i][0], "did not batch ", kernels[i][0].op->name,
                    ": the step would hold too much memory");
      }
      place = open.insert(open.end(), steps.size());
      steps.emplace_back();
    }
    Step& step = steps[places.emplace_back(*place)];
    step.bytes += bytes;
    if (++step.kernels == kMaxKernels) open.erase(place);
  }
  Regroup(program, kernels, places, Tie::kSameStep);
  return program;
}

}  // namespace infini::ops::graph
