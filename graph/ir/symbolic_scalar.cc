#include <cmath>
#include <memory>
#include <optional>

#include "eager/core/throw.h"
#include "graph/ir/polynomial.h"

namespace infini::ops {
namespace {

using Operation = SymbolicScalar::Operation;

constexpr std::size_t kMaxSteps = 100;
constexpr const char* kSigns[] = {" + ", " - ", " * ", " / ", " ** "};

const char* SignOf(Operation operation) {
  return kSigns[static_cast<int>(operation)];
}

// Nothing if the result is a float.
std::optional<Extent> CalculateExactly(const Extent& a, Operation operation,
                                       const Extent& b) {
  if (operation == Operation::kAdd) return a + b;
  if (operation == Operation::kSubtract) return a - b;
  if (operation == Operation::kMultiply) return a * b;
  if (operation == Operation::kDivide) return std::nullopt;
  if (!b.is_fixed()) {
    ThrowUnsupported("the exponent ", b.ToString(),
                     " is symbolic, so make the base a float");
  }
  if (b.example() < 0) return std::nullopt;
  Extent power = 1;
  Extent square = a;
  for (std::int64_t rest = b.example(); rest > 0; rest /= 2) {
    if (rest % 2 != 0) power = power * square;
    if (rest > 1) square = square * square;
  }
  return power;
}

// Refuses what Python would.
double Calculate(double a, Operation operation, double b) {
  if (operation == Operation::kAdd) return a + b;
  if (operation == Operation::kSubtract) return a - b;
  if (operation == Operation::kMultiply) return a * b;
  const bool divides = operation == Operation::kDivide;
  const double result = divides ? a / b : std::pow(a, b);
  if (divides ? b == 0
              : std::isfinite(a) && std::isfinite(b) && !std::isfinite(result))
    ThrowInvalid(a, SignOf(operation), b, " has no finite value");
  return result;
}

std::size_t StepsOf(const SymbolicScalar& scalar) {
  return scalar.step() != nullptr ? scalar.step()->count : 0;
}

}  // namespace

SymbolicScalar::SymbolicScalar(const Extent& integer)
    : example_(integer.example()), integer_(integer) {}

SymbolicScalar::SymbolicScalar(const SymbolicScalar& a, Operation operation,
                               const SymbolicScalar& b)
    : example_(0) {
  if (a.integer() != nullptr && b.integer() != nullptr) {
    if (const auto exact =
            CalculateExactly(a.integer_, operation, b.integer_)) {
      *this = *exact;
      return;
    }
  }
  example_ = Calculate(a.example_.ToDouble(), operation, b.example_.ToDouble());
  if (a.is_fixed() && b.is_fixed()) return;
  const std::size_t count = StepsOf(a) + StepsOf(b) + 1;
  if (count > kMaxSteps) {
    ThrowUnsupported(
        "the arithmetic on named extents is too long: the limit is ", kMaxSteps,
        " steps with floats");
  }
  step_ = std::make_shared<Step>(Step{a, operation, b, count});
}

std::string SymbolicScalar::ToString() const {
  if (integer() != nullptr) return integer_.ToString();
  if (step_ == nullptr) return ToText(example_);
  const auto operand = [](const SymbolicScalar& scalar) {
    const std::string text = scalar.ToString();
    return text.find(' ') == std::string::npos ? text : ToText("(", text, ")");
  };
  return operand(step_->a) + SignOf(step_->operation) + operand(step_->b);
}

void graph::ForEachInteger(const SymbolicScalar& scalar,
                           const std::function<void(const Extent&)>& visit) {
  if (const Extent* integer = scalar.integer()) visit(*integer);
  if (const SymbolicScalar::Step* step = scalar.step()) {
    ForEachInteger(step->a, visit);
    ForEachInteger(step->b, visit);
  }
}

SymbolicScalar graph::Substitute(const SymbolicScalar& scalar,
                                 const LeafValues& value_of) {
  if (const Extent* integer = scalar.integer())
    return Substitute(*integer, value_of);
  const SymbolicScalar::Step* step = scalar.step();
  if (step == nullptr) return scalar;
  return {Substitute(step->a, value_of), step->operation,
          Substitute(step->b, value_of)};
}

}  // namespace infini::ops
