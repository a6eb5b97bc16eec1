#include "eager/gpu/fusion/codegen.h"

#include <numeric>
#include <vector>

namespace infini::ops::gpu {
namespace {

using Kind = FusedElementwise::Variable::Kind;

const char* NameOf(Functor functor) {
#define INFINI_NAME(name) "functor::" #name,
  static constexpr const char* kNames[] = {
      INFINI_FOR_EACH_FUNCTOR(INFINI_NAME)};
#undef INFINI_NAME
  return kNames[static_cast<std::size_t>(functor)];
}

// As the eager kernels do, integers are computed in 64 bits.
DataType WideType(DataType dtype) {
  if (rt::IsFloat(dtype)) return ComputeType(dtype);
  return dtype <= DataType::kInt64 ? DataType::kInt64 : DataType::kUInt64;
}

std::string Cast(const std::string& pack, DataType to) {
  return "Cast<" + TypeName(to) + ">(" + pack + ")";
}

// Keeps each variable's latest value in a Pack of the type that stores it.
class ElementwiseWriter {
 public:
  ElementwiseWriter(const FusedElementwise& elementwise, std::size_t length,
                    Part& part)
      : variables_(elementwise.variables),
        length_(length),
        part_(part),
        names_(variables_.size()) {}

  void Write(const FusedElementwise::Statement& statement) {
    if (!statement.functor)
      return Assign(statement.out,
                    ValueAs(statement.compute, statement.inputs[0]));
    const DataType wide = WideType(statement.compute);
    std::string operands;
    for (std::size_t input : statement.inputs) {
      operands += operands.empty() ? "" : ", ";
      operands += Cast(ValueAs(statement.compute, input), wide);
    }
    Assign(statement.out, std::string("Apply<") + NameOf(*statement.functor) +
                              ">(" + operands + ")");
  }

  void Assign(std::size_t index, const std::string& pack) {
    const FusedElementwise::Variable& variable = variables_[index];
    Define(index, Cast(pack, variable.dtype));
    if (variable.kind == Kind::kMemory)
      part_.Write(RunOf(variable), ".Store(place.begin, ", names_[index], ");");
  }

 private:
  std::string ValueAs(DataType to, std::size_t index) {
    const DataType from = variables_[index].dtype;
    const std::string value = ValueOf(index);
    const bool has_bool = from == DataType::kBool || to == DataType::kBool;
    return Cast(
        has_bool ? "IsNonzero(" + Cast(value, WideType(from)) + ")" : value,
        to);
  }

  std::string ValueOf(std::size_t index) {
    const FusedElementwise::Variable& variable = variables_[index];
    if (!names_[index].empty()) return names_[index];
    Define(index,
           variable.kind == Kind::kNumber
               ? "Repeat(" + part_.Number(variable.number, variable.dtype) + ")"
               : RunOf(variable) + ".Load<" + TypeName(variable.dtype) +
                     ">(place.begin)");
    return names_[index];
  }

  // Names count up, so the text does not depend on the order of the variables.
  void Define(std::size_t index, const std::string& pack) {
    names_[index] = std::string("v").append(std::to_string(definitions_++));
    part_.Write("const auto ", names_[index], " = ", pack, ";");
  }

  std::string RunOf(const FusedElementwise::Variable& variable) {
    Walk starts = variable.walk;
    const auto [extent, strides] = starts.PopInner();
    starts.Append({extent / length_,
                   {strides[0] * static_cast<std::ptrdiff_t>(length_)}});
    return part_.RunAt({variable.dtype, variable.address, strides[0], starts},
                       "place.run", "place.length");
  }

  const std::vector<FusedElementwise::Variable>& variables_;
  std::size_t length_;
  Part& part_;
  std::vector<std::string> names_;  // Empty until a variable has a value.
  std::size_t definitions_ = 0;
};

}  // namespace

std::size_t RunLength(const FusedElementwise& elementwise, std::size_t length) {
  for (const FusedElementwise::Variable& variable : elementwise.variables) {
    if (variable.kind == Kind::kMemory)
      length = std::gcd(length, variable.walk.inner().extent);
  }
  return length;
}

void WriteElementwise(const FusedElementwise& elementwise, std::size_t length,
                      Span<std::string> given, Part& part) {
  ElementwiseWriter writer(elementwise, length, part);
  for (std::size_t i = 0; i < given.size(); ++i)
    writer.Assign(i, "Repeat(" + given[i] + ")");
  for (const FusedElementwise::Statement& statement : elementwise.statements)
    writer.Write(statement);
}

void WriteNorm(const NormProblem& norm, std::string_view row,
               std::string_view length, std::string_view result, Part& part) {
  part.Write("NormalizeRow(", part.RunAt(RowsOf(norm.input), row, length), ",");
  part.Write(part.Vector(norm.weight), ",");
  part.Write(part.Vector(norm.bias), ",");
  part.Write(part.Number(Element::Of(norm.eps, DataType::kFloat64),
                         DataType::kFloat64),
             norm.centers ? ", true," : ", false,");
  part.Write(result, ");");
}

}  // namespace infini::ops::gpu
