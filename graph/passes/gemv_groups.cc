#include "graph/passes/gemv_groups.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "eager/ops/fused.h"
#include "graph/ir/dependencies.h"
#include "graph/ir/traits.h"
#include "graph/passes/edit.h"
#include "graph/passes/fusion_rules.h"

namespace infini::ops::graph {
namespace {

// Each has its own copy of the norm's code and arguments.
constexpr std::size_t kMaxMatmuls = 8;

// A node as a call on its layouts.
class LayoutCall {
 public:
  explicit LayoutCall(const Node& node)
      : node_(node),
        arguments_(node, [](const View& view) { return view.layout; }),
        call_(*node.op, arguments_.get()) {}

  const Call& get() const { return call_; }
  const Access& AccessOf(const Operand& operand) const {
    return *std::ranges::find(node_.accesses, operand.slot(), &Access::slot);
  }

 private:
  const Node& node_;
  NodeArguments arguments_;
  Call call_;
};

// Whether `operand` is all of `result`, in its order.
bool IsAllOf(const LayoutCall& call, const Operand& operand,
             const View& result) {
  return call.AccessOf(operand).view.buffer == result.buffer &&
         operand->footprint().dense && result.layout.footprint().dense &&
         operand->address() == result.layout.address() &&
         operand->dtype() == result.layout.dtype() &&
         operand->numel() == result.layout.numel();
}

// The pairs of accesses through which a group's calls hand values on.
using Flows = std::vector<std::pair<const View*, const View*>>;

const char* FollowNorm(const Program& program, const Node& norm,
                       const Group& matmuls, Flows& flows) {
  if (const char* obstacle = ObstacleToFusing(program, norm)) return obstacle;
  const View& result = ResultOf(norm);
  for (const Node* node : matmuls) {
    const LayoutCall call(*node);
    const MatmulProblem matmul = MatmulProblem::Of(call.get());
    if (!IsAllOf(call, matmul.a, result) ||
        matmul.a->size(-1) != result.layout.size(-1))
      return "a matmul's rows are not exactly the norm's";
    flows.emplace_back(&result, &call.AccessOf(matmul.a).view);
  }
  return nullptr;
}

const char* FollowHeads(const Node& rotary_node, const Node& write_node,
                        const Group& matmuls, Flows& flows) {
  const LayoutCall first(rotary_node);
  const LayoutCall second(write_node);
  const auto rotary = ReadRotaryEmbedding(first.get());
  const auto write = ReadReshapeAndCacheFlash(second.get());
  const std::size_t tokens = write.slot_mapping->size(0);
  if (rotary.head_size % 2 != 0 || write.value->size(2) % 2 != 0)
    return "a head's size is odd";
  Group unused = matmuls;
  const auto take = [&](const LayoutCall& call, const Operand& heads) {
    const auto source = std::ranges::find_if(unused, [&](const Node* matmul) {
      return IsAllOf(call, heads, ResultOf(*matmul)) &&
             MatrixShapeOf(*matmul).rows == tokens;
    });
    if (source == unused.end()) return false;
    flows.emplace_back(&ResultOf(**source), &call.AccessOf(heads).view);
    unused.erase(source);
    return true;
  };
  if (write.value->size(0) != tokens || !take(first, rotary.query) ||
      !take(second, write.value) || !take(first, rotary.key) || !unused.empty())
    return "the query, key and value are not exactly three matmuls' results";
  flows.emplace_back(flows.back().first, &second.AccessOf(write.key).view);
  return nullptr;
}

bool ShareOnly(const Node& earlier, const Node& later, const Flows& flows) {
  for (const Access& first : earlier.accesses) {
    for (const Access& second : later.accesses) {
      if (first.view.buffer == second.view.buffer &&
          (Writes(first.role) || Writes(second.role)) &&
          MayOverlap(first.view.layout, second.view.layout) &&
          std::ranges::count(flows, std::pair(&first.view, &second.view)) == 0)
        return false;
    }
  }
  return true;
}

// Moves whole kernels down to the last of their group.
class Joiner {
 public:
  Joiner(Program& program, Remarks& remarks)
      : program_(program),
        remarks_(remarks),
        kernels_(KernelsOf(program.nodes)),
        before_(FindOrder(program, kernels_)),
        after_(kernels_.size()),
        places_(kernels_.size()),
        is_joined_(kernels_.size()) {
    std::iota(places_.begin(), places_.end(), 0);
    for (std::size_t kernel = 0; kernel < kernels_.size(); ++kernel) {
      for (std::size_t earlier : before_[kernel])
        after_[earlier].push_back(kernel);
    }
  }

  void JoinNorms() {
    const std::vector<Usage> usage = UsageOf(program_);
    for (std::size_t norm = kernels_.size(); norm-- > 0;) {
      const Node& node = kernels_[norm][0];
      if (kernels_[norm].size() > 1 || !IsNorm(node)) continue;
      const BufferId result = ResultOf(node).buffer;
      std::vector<std::size_t> members = {norm};
      for (std::size_t later : after_[norm]) {
        if (Touches(kernels_[later], result)) members.push_back(later);
      }
      const auto is_gemv = [&](std::size_t i) { return IsGemvKernel(i); };
      if (std::none_of(members.begin() + 1, members.end(), is_gemv)) continue;
      if (!std::all_of(members.begin() + 1, members.end(), is_gemv) ||
          !OnlyDefinesValues(program_, usage, node) ||
          usage[result].first != IndexOf(node)) {
        Decline(node, "its result is needed in memory");
      } else if (TryJoin(members, node)) {
        program_.buffers[result].kind = Buffer::Kind::kFusedAway;
      }
    }
  }

  void JoinCacheWrites() {
    for (std::size_t write = kernels_.size(); write-- > 0;) {
      const Nodes kernel = kernels_[write];
      if (kernel[0].fusion != Fusion::kRotaryCacheWrite) continue;
      std::vector<std::size_t> members;
      for (std::size_t earlier : before_[write]) {
        const Node& last = kernels_[earlier].back();
        if (IsMatmul(last) && IsGemvKernel(earlier) &&
            Touches(kernel, ResultOf(last).buffer))
          members.push_back(earlier);
      }
      members.push_back(write);
      if (members.size() > 1) TryJoin(members, kernel[0]);
    }
  }

  void Finish() && {
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      if (!is_joined_[i]) continue;
      for (const Node& node : kernels_[i])
        program_.nodes[IndexOf(node)].fusion = Fusion::kGemvGroup;
    }
    Regroup(program_, kernels_, places_, Tie::kSameKernel);
  }

 private:
  std::size_t IndexOf(const Node& node) const {
    return &node - program_.nodes.data();
  }

  static bool Touches(Nodes kernel, BufferId buffer) {
    return std::ranges::any_of(kernel, [&](const Node& node) {
      return std::ranges::any_of(node.accesses, [&](const Access& access) {
        return access.view.buffer == buffer;
      });
    });
  }

  // Whether it has matmuls, and all are GEMVs.
  bool IsGemvKernel(std::size_t index) const {
    bool has_matmul = false;
    for (const Node& node : kernels_[index]) {
      if (!IsMatmul(node)) continue;
      has_matmul = true;
      if (ObstacleToFusing(program_, node) != nullptr ||
          !FusedKernelsOf(program_.device)
               .can_join_gemv_group(MatmulProblem::Of(LayoutCall(node).get()),
                                    /*has_norm=*/false))
        return false;
    }
    return has_matmul;
  }

  bool Decline(const Node& node, const char* reason) const {
    remarks_.Add(node, "did not fuse ", node.op->name, " with GEMVs: ", reason);
    return false;
  }

  // `members` are in ascending order.
  bool TryJoin(const std::vector<std::size_t>& members, const Node& about) {
    Group group;
    for (std::size_t member : members) {
      const Nodes kernel = kernels_[member];
      if (is_joined_[member]) return Decline(about, "one is fused already");
      if (IsMap(kernel.back()) && members.size() > 2)
        return Decline(about, "only some share an epilogue");
      for (std::size_t later : after_[member]) {
        if (places_[later] <= members.back() &&
            !std::ranges::binary_search(members, later))
          return Decline(about, "another call must run between them");
      }
      for (const Node& node : kernel) group.push_back(&node);
    }
    if (const char* obstacle = ObstacleToGemvGroup(program_, group))
      return Decline(about, obstacle);
    for (std::size_t member : members) {
      places_[member] = members.back();
      is_joined_[member] = true;
    }
    return true;
  }

  Program& program_;
  Remarks& remarks_;
  const std::vector<Nodes> kernels_;
  const Dependencies before_;
  Dependencies after_;
  std::vector<std::size_t> places_;
  std::vector<bool> is_joined_;
};

Program Join(Program program, Remarks& remarks, void (Joiner::*join)()) {
  if (FusedKernelsOf(program.device).gemv_group == nullptr) return program;
  Joiner joiner(program, remarks);
  (joiner.*join)();
  std::move(joiner).Finish();
  return program;
}

}  // namespace

GemvGroupNodes::GemvGroupNodes(Nodes kernel) {
  const Node* first = kernel.data();
  const Node* end = first + kernel.size();
  if (IsNorm(*first)) norm = first++;
  if (IsMap(kernel.back())) {
    computations.emplace_back(first, end - first);
    return;
  }
  for (; first != end && IsMatmul(*first); ++first)
    computations.emplace_back(first, 1);
  if (first != end) rotary = first;
}

const char* ObstacleToGemvGroup(const Program& program, const Group& group) {
  const bool has_norm = IsNorm(*group[0]);
  const bool has_epilogue = IsMap(*group.back());
  const bool has_rotary = !has_epilogue && !IsMatmul(*group.back());
  Group matmuls;
  for (std::size_t i = has_norm ? 1 : 0; i < group.size(); ++i) {
    if (IsNorm(*group[i])) return "they follow different norms";
    if (!IsMatmul(*group[i])) continue;
    matmuls.push_back(group[i]);
    if (!FusedKernelsOf(program.device)
             .can_join_gemv_group(
                 MatmulProblem::Of(LayoutCall(*group[i]).get()), has_norm))
      return "the rows do not fit a block's shared memory";
  }
  if (matmuls.size() > kMaxMatmuls) return "there are too many";

  Flows flows;
  const char* obstacle =
      has_norm ? FollowNorm(program, *group[0], matmuls, flows) : nullptr;
  if (obstacle == nullptr && has_rotary)
    obstacle = FollowHeads(*group.end()[-2], *group.back(), matmuls, flows);
  if (obstacle != nullptr) return obstacle;

  // Calls that were fused before have met their own kernel's terms.
  const std::size_t unchecked = has_epilogue ? 1
                                : has_rotary ? group.size() - 2
                                             : group.size();
  for (std::size_t i = 0; i < unchecked; ++i) {
    for (std::size_t j = i + 1; j < group.size(); ++j) {
      if (!ShareOnly(*group[i], *group[j], flows))
        return "one writes memory that another accesses";
    }
  }
  return nullptr;
}

Program JoinNormsToGemvs(Program program, Remarks& remarks) {
  return Join(std::move(program), remarks, &Joiner::JoinNorms);
}

Program JoinCacheWritesToGemvs(Program program, Remarks& remarks) {
  return Join(std::move(program), remarks, &Joiner::JoinCacheWrites);
}

}  // namespace infini::ops::graph
