#include "graph/passes/elementwise_builder.h"

#include <algorithm>

#include "eager/ops/elementwise.h"

namespace infini::ops::graph {

using Kind = FusedElementwise::Variable::Kind;

std::size_t ElementwiseBuilder::VariableOf(const Operand& operand,
                                           const Tensor& out) {
  const std::pair origin(operand->storage(), operand->address());
  const Walk walk = Walk::Over(out.shape(), {&*operand});
  for (std::size_t i = 0; i < origins_.size(); ++i) {
    const FusedElementwise::Variable& known = elementwise_.variables[i];
    if (origins_[i] == origin && known.kind != Kind::kNumber &&
        known.dtype == operand->dtype() && known.walk == walk)
      return i;
  }
  elementwise_.size = out.numel();
  elementwise_.variables.push_back(
      {.kind = is_local_[operand.slot()] ? Kind::kLocal : Kind::kMemory,
       .dtype = operand->dtype(),
       .address = operand.address(),
       .walk = walk});
  origins_.push_back(origin);
  return origins_.size() - 1;
}

std::size_t ElementwiseBuilder::NumberOf(const Scalar& value, DataType dtype) {
  elementwise_.variables.push_back({.kind = Kind::kNumber,
                                    .dtype = dtype,
                                    .number = Element::Of(value, dtype)});
  origins_.emplace_back();
  return origins_.size() - 1;
}

void ElementwiseBuilder::Add(const Call& call) {
  if (call.op().visit_map == nullptr) return AddMove(call);
  call.op().visit_map(call, [this](const Map& map) {
    FusedElementwise::Statement statement{map.functor, map.compute};
    for (std::size_t i = 0; i < kMapInputs; ++i) {
      const auto& [tensor, number] = map.inputs[i];
      statement.inputs[i] = tensor   ? VariableOf(tensor, *map.out)
                            : number ? NumberOf(*number, map.compute)
                                     : statement.inputs[0];
    }
    statement.out = VariableOf(map.out, *map.out);
    elementwise_.statements.push_back(statement);
  });
}

// Its source is the tensor that it reads, or else its number.
void ElementwiseBuilder::AddMove(const Call& call) {
  const auto operand_of = [&](Role role) {
    const Use* use = std::ranges::find(call.uses(), role, &Use::role);
    if (use == call.uses().end()) return Operand();
    return Operand(use->tensor, use->parameter->name, use->slot);
  };
  const Operand from = operand_of(Role::kRead);
  const Operand out = operand_of(Role::kResult);
  const Span<Argument> arguments = call.arguments();
  const Argument* number =
      std::ranges::find_if(arguments, [](const Argument& argument) {
        return std::holds_alternative<Scalar>(argument);
      });
  const std::size_t source =
      from ? VariableOf(from, *out)
           : NumberOf(std::get<Scalar>(*number), out->dtype());
  elementwise_.statements.push_back({std::nullopt,
                                     out->dtype(),
                                     VariableOf(out, *out),
                                     {source, source, source}});
}

}  // namespace infini::ops::graph
