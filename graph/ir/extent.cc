#include "infini/extent.h"

#include <utility>

#include "eager/core/throw.h"
#include "eager/ops/functors/arithmetic.h"
#include "graph/ir/shape_env.h"

namespace infini::ops {
namespace {

using Kind = graph::Expression::Kind;

Extent Combine(Kind kind, const char* sign, const Extent& a, const Extent& b) {
  // Bounds the depth of the evaluation too.
  constexpr std::size_t kMaxTextLength = 1000;
  const std::int64_t example = graph::Calculate(kind, a.example(), b.example());
  if (a.is_fixed() && b.is_fixed()) return example;
  const auto operand = [](const Extent& extent) {
    const bool is_compound =
        !extent.is_fixed() && extent.expression()->kind > Kind::kAxis;
    return is_compound ? ToText("(", extent.ToString(), ")")
                       : extent.ToString();
  };
  std::string text = ToText(operand(a), sign, operand(b));
  if (text.size() > kMaxTextLength)
    ThrowUnsupported(
        "the arithmetic on named extents is too long: its text has ",
        text.size(), " characters, and the limit is ", kMaxTextLength,
        "; simplify it");
  return {example, std::make_shared<graph::Expression>(graph::Expression{
                       .kind = kind, .text = std::move(text), .a = a, .b = b})};
}

}  // namespace

std::int64_t graph::Calculate(Kind kind, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (kind == Kind::kDivide) {
    if (b == 0) ThrowInvalid("an extent is divided by zero: ", a, " // 0");
    return functor::DivFloor::Of(a, b);
  }
  if (kind == Kind::kAdd        ? __builtin_add_overflow(a, b, &result)
      : kind == Kind::kSubtract ? __builtin_sub_overflow(a, b, &result)
                                : __builtin_mul_overflow(a, b, &result))
    ThrowInvalid("an extent overflows int64: ", a,
                 kind == Kind::kAdd        ? " + "
                 : kind == Kind::kSubtract ? " - "
                                           : " * ",
                 b);
  return result;
}

Extent graph::ExtentNamed(std::string_view name, std::size_t example) {
  return {static_cast<std::int64_t>(example),
          std::make_shared<Expression>(
              Expression{.kind = Kind::kName, .text = std::string(name)})};
}

Extent::Extent(std::int64_t example,
               std::shared_ptr<const graph::Expression> expression)
    : example_(example), expression_(std::move(expression)) {}

std::string Extent::ToString() const {
  return is_fixed() ? std::to_string(example_) : expression_->text;
}

Extent operator+(const Extent& a, const Extent& b) {
  return Combine(Kind::kAdd, " + ", a, b);
}
Extent operator-(const Extent& a, const Extent& b) {
  return Combine(Kind::kSubtract, " - ", a, b);
}
Extent operator*(const Extent& a, const Extent& b) {
  return Combine(Kind::kMultiply, " * ", a, b);
}
Extent operator/(const Extent& a, const Extent& b) {
  return Combine(Kind::kDivide, " // ", a, b);
}

}  // namespace infini::ops
