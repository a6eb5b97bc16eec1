#include "eager/core/call.h"

#include "eager/core/throw.h"

namespace infini::ops {

Call::Call(const Operator& op, Span<Argument> arguments, std::size_t first_slot)
    : op_(op),
      arguments_(arguments),
      first_slot_(first_slot),
      slot_count_(first_slot + arguments.size()) {
  if (arguments.size() != op.parameters.size()) {
    ThrowInvalid("takes ", op.parameters.size(), " arguments, not ",
                 arguments.size());
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = op.parameters[i];
    if ((parameter.accepts >> arguments[i].index() & 1) == 0) {
      ThrowInvalid(parameter.name, " is missing or has the wrong type");
    }
    if (const auto* tensor = std::get_if<const Tensor*>(&arguments[i])) {
      if (*tensor == nullptr) ThrowInvalid(parameter.name, " is null");
      const bool updated = parameter.written_with >= 0 &&
                           !std::holds_alternative<std::monostate>(
                               arguments[parameter.written_with]);
      uses_.push_back({*tensor, &parameter, first_slot + i,
                       updated ? Role::kUpdated : parameter.role});
    } else if (const auto* list = std::get_if<Span<Tensor>>(&arguments[i])) {
      for (const Tensor& member : *list) {
        uses_.push_back({&member, &parameter, slot_count_++, parameter.role});
      }
    }
  }
}

void Results::Mismatch(const Operand& result, Tensor::ShapeView shape,
                       DataType dtype) {
  if (!result || (counts_ == kAlsoOfOtherShape && result->dtype() == dtype)) {
    if (missing_ == nullptr) ThrowInvalid(result.name(), " is missing");
    missing_->push_back({result.slot() - 1, Tensor::Shape(shape), dtype});
  } else if (result->dtype() != dtype) {
    ThrowInvalid(result.name(), " has dtype ", result->dtype(),
                 ", but must have ", dtype);
  } else {
    ThrowInvalid(result.name(), " has shape ", result->shape(),
                 ", but must have ", shape);
  }
}

}  // namespace infini::ops
