#include "eager/ops/checks/common.h"

#include <algorithm>
#include <limits>
#include <type_traits>

namespace infini::ops {

void RequireRank(const Operand& operand, std::size_t lowest,
                 std::size_t highest) {
  if (!operand || (operand->ndim() >= lowest && operand->ndim() <= highest))
    return;
  if (lowest == highest) {
    ThrowInvalid(operand.name(), " has shape ", operand->shape(),
                 ", but must have rank ", lowest);
  }
  ThrowInvalid(operand.name(), " has shape ", operand->shape(),
               ", but must have rank ", lowest, " to ", highest);
}

void RequireShape(const Operand& operand, ShapeView shape) {
  if (operand && operand->shape() != shape) {
    ThrowInvalid(operand.name(), " has shape ", operand->shape(),
                 ", but must have ", shape);
  }
}

void RequireFits(const char* name, const Scalar& value, DataType dtype) {
  if (!rt::IsInteger(dtype)) return;
  const long double exact = Exact(value);
  const bool fits = rt::VisitDataType(dtype, [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) {
      return exact >= std::numeric_limits<T>::min() &&
             exact <= std::numeric_limits<T>::max() &&
             static_cast<T>(exact) == exact;
    }
    return true;
  });
  if (!fits)
    ThrowInvalid(name, " is ", value, ", which ", dtype, " cannot hold");
}

Shape BroadcastShapes(ShapeView a, ShapeView b, const Operand& a_operand,
                      const Operand& b_operand) {
  const ShapeView shorter = a.size() < b.size() ? a : b;
  Shape shape(a.size() < b.size() ? b : a);
  std::size_t* tail = shape.end() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    if (tail[axis] == 1) tail[axis] = shorter[axis];
  }
  if (!BroadcastsTo(shorter, shape)) {
    ThrowInvalid(b_operand.name(), " has shape ", b_operand->shape(),
                 ", which does not broadcast with ", a_operand.name(), "'s ",
                 a_operand->shape());
  }
  return shape;
}

void RequireHeadSize(const char* name, std::size_t size) {
  if (size > kMaxHeadSize) {
    ThrowUnsupported(name, " has heads of ", size, " channels; the limit is ",
                     kMaxHeadSize);
  }
}

void RequireSameRows(const Operand& operand, const Operand& model) {
  RequireRank(operand, model->ndim());
  Shape shape(model->shape());
  shape.back() = operand->size(-1);
  RequireShape(operand, shape);
}

}  // namespace infini::ops
