// Fuses a rotary embedding with the write of its keys to the cache, and both
// with the GEMVs that feed them.
#include <algorithm>
#include <utility>

#include "eager/ops/fused.h"
#include "graph/ir/traits.h"
#include "graph/passes/fuse.h"
#include "graph/passes/gemv_groups.h"
#include "graph/passes/passes.h"

namespace infini::ops::graph {
namespace {

template <const Operator& kOp>
bool IsLone(Nodes kernel) {
  return kernel.size() == 1 && kernel[0].op == &kOp;
}

// For an operand that is present.
const View& ViewOf(const Node& node, const Operand& operand) {
  return std::ranges::find(node.accesses, operand.slot(), &Access::slot)->view;
}

bool StoresRotatedKey(const RotaryEmbeddingArgs& rotary,
                      const ReshapeAndCacheFlashArgs& write) {
  const Tensor& rotated = *rotary.key;
  const Tensor& stored = *write.key;
  return stored.numel() > 0 && rotary.query->numel() > 0 &&
         stored.size(0) == rotary.positions->numel() &&
         stored.size(0) == write.slot_mapping->size(0) &&
         stored.size(2) == static_cast<std::size_t>(rotary.head_size) &&
         stored.address() == rotated.address() &&
         stored.dtype() == rotated.dtype() &&
         Walk::Over(stored.shape(), {&stored}) ==
             Walk::Over(rotated.shape(), {&rotated});
}

// Whether anything else that is written overlaps another operand.
bool ShareMore(const Node& rotary, const View& rotated_key, const Node& write,
               const View& stored_key) {
  std::vector<const Access*> all;
  for (const Node* node : {&rotary, &write}) {
    for (const Access& access : node->accesses) all.push_back(&access);
  }
  for (const Access* written : all) {
    for (const Access* other : all) {
      const bool is_key =
          &written->view == &rotated_key && &other->view == &stored_key;
      if (Writes(written->role) && other != written && !is_key &&
          written->view.buffer == other->view.buffer &&
          MayOverlap(written->view.layout, other->view.layout))
        return true;
    }
  }
  return false;
}

const char* Obstacle(const Program& program, Nodes kernel, const Group& group) {
  if (group.size() > 1)
    return "the cache write is already fused with a rotary embedding";
  const Node& first = kernel[0];
  const Node& second = *group[0];
  const Locate in_buffer = [](const View& view) { return view.layout; };
  const NodeArguments first_arguments(first, in_buffer);
  const NodeArguments second_arguments(second, in_buffer);
  const auto rotary =
      ReadRotaryEmbedding(Call(*first.op, first_arguments.get()));
  const auto write =
      ReadReshapeAndCacheFlash(Call(*second.op, second_arguments.get()));
  if (!rotary.key || !StoresRotatedKey(rotary, write) ||
      ViewOf(first, rotary.key).buffer != ViewOf(second, write.key).buffer)
    return "the keys that are stored are not exactly those that are rotated";
  if (ShareMore(first, ViewOf(first, rotary.key), second,
                ViewOf(second, write.key)))
    return "their other operands overlap";
  if (WritesCallersMemory(program, first))
    return "the caller must see the rotation even if a slot is bad";
  return nullptr;
}

}  // namespace

Program FuseCacheWrites(Program program, Remarks& remarks) {
  const bool has_kernel =
      FusedKernelsOf(program.device).rotate_and_cache != nullptr;
  program = Fuse(std::move(program),
                 {.kind = Fusion::kRotaryCacheWrite,
                  .leads = &IsLone<kReshapeAndCacheFlash>,
                  .follows = &IsLone<kRotaryEmbedding>,
                  .obstacle = &Obstacle},
                 has_kernel, remarks);
  return JoinCacheWritesToGemvs(std::move(program), remarks);
}

}  // namespace infini::ops::graph
