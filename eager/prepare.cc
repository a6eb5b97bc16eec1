#include "eager/prepare.h"

#include <deque>
#include <vector>

#include "eager/backend.h"
#include "eager/cpu/packed_matrix.h"
#include "eager/operators.h"
#include "eager/overlap.h"

namespace infini::ops {
namespace {

bool NeedsUnpacking(const Use& use) {
  return cpu::IsPacked(*use.tensor) &&
         !(use.parameter->reads_packed && cpu::IsWholePacked(*use.tensor));
}

bool WouldBeClobbered(const Use& use, const Uses& uses) {
  for (const Use& other : uses) {
    if (!other.writes() || !MayOverlap(*use.tensor, *other.tensor)) continue;
    if (!use.parameter->in_place || !IsSameView(*use.tensor, *other.tensor))
      return true;
  }
  return false;
}

bool NeedsStaging(const Use& use, const Uses& uses) {
  return use.role == Role::kRead &&
         (NeedsUnpacking(use) || WouldBeClobbered(use, uses));
}

Tensor Stage(const Use& use, Kernel& kernel) {
  const Operand source(use.tensor, use.parameter->name, use.slot);
  if (cpu::IsPacked(*source)) return cpu::PrepareUnpack(source, kernel);
  Tensor copy =
      kernel.Scratch(source->shape(), source->dtype(), source->device());
  const CopyArgs args{source, false, Operand(copy)};
  IsGpu(source->device()) ? gpu::Prepare(args, kernel)
                          : cpu::Prepare(args, kernel);
  return copy;
}

[[gnu::noinline]] void PrepareStaged(const Call& call, Kernel& kernel) {
  std::vector<Argument> arguments(call.arguments().begin(),
                                  call.arguments().end());
  std::deque<Tensor> singles;
  std::vector<Tensor> list;
  list.reserve(call.uses().size());
  for (const Use& use : call.uses()) {
    Argument& argument = arguments[use.parameter - call.op().parameters.data()];
    Tensor tensor =
        NeedsStaging(use, call.uses()) ? Stage(use, kernel) : *use.tensor;
    if (std::holds_alternative<Span<Tensor>>(argument)) {
      list.push_back(std::move(tensor));
      argument = Span<Tensor>(list);
    } else {
      argument = &singles.emplace_back(std::move(tensor));
    }
  }
  PreparerOf(call.op(), call.device())(Call(call.op(), arguments), kernel);
}

}  // namespace

void Prepare(const Call& call, Kernel& kernel) {
  for (const Use& use : call.uses()) {
    if (NeedsStaging(use, call.uses())) return PrepareStaged(call, kernel);
  }
  PreparerOf(call.op(), call.device())(call, kernel);
}

}  // namespace infini::ops
