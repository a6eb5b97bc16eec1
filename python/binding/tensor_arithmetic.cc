// Python's arithmetic and comparison operators on a `Tensor`.
#include <string>
#include <string_view>

#include "python/binding/capture.h"
#include "python/binding/extents.h"
#include "python/binding/import.h"
#include "python/binding/operators.h"
#include "python/binding/tensor.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

struct Arithmetic {
  const char* method;  // As in `__add__`.
  const char* op;
  Argument option;  // For the parameter before `out`, if there is one.
  bool commutes = false;
};

// Writes to `out` if given, and else returns a new tensor.
py::object Apply(const Operator& op, const Argument& option,
                 const Argument& left, const Argument& right,
                 const Tensor* out = nullptr,
                 Span<SymbolicArgument> symbolic = {}) {
  SmallVector<Argument> arguments{left, right};
  if (op.parameters.size() > 3) arguments.push_back(option);
  arguments.push_back(out != nullptr ? Argument(out) : Argument());
  const auto results = RunOperator(op, arguments, {}, {}, symbolic);
  return results.empty() ? py::none() : Wrap(results.front());
}

// An operator's first operand is a tensor, so `1 - x` needs one made.
OwnedTensor NumberAsTensor(py::handle value, const Tensor& like) {
  OwnedTensor tensor =
      Empty(CurrentHandle(like.device()), {}, like.dtype(), like.device());
  Fill(tensor, value);
  return tensor;
}

enum class Order { kForward, kReflected, kInPlace };

py::object Calculate(const Arithmetic& arithmetic, const Operator& op,
                     Order order, const py::object& self, py::handle other) {
  const Tensor& own = self.cast<const PyTensor&>().get();
  const bool takes_numbers =
      (op.parameters[1].accepts & Bit(ArgumentKind::kScalar)) != 0;
  const bool is_number = takes_numbers && !IsPyTensor(other) &&
                         (IsSymbolic(other) || IsNumber(other));
  if (!is_number && !IsTensorLike(other))
    return py::reinterpret_borrow<py::object>(Py_NotImplemented);

  if (order == Order::kReflected && is_number && !arithmetic.commutes) {
    const bool promotes = rt::IsInteger(own.dtype()) &&
                          std::string_view(arithmetic.method) == "truediv";
    const OwnedTensor right =
        promotes ? CopyOf(own, DataType::kFloat32) : OwnedTensor(own);
    const OwnedTensor left = NumberAsTensor(other, right);
    return Apply(op, arithmetic.option, &left, &right);
  }
  std::optional<OwnedTensor> imported;
  SymbolicArguments symbolic;
  const Argument operand = is_number
                               ? Argument(TakeNumber(other, 1, symbolic))
                               : Argument(&imported.emplace(ToTensor(other)));
  if (order == Order::kReflected && !is_number)
    return Apply(op, arithmetic.option, operand, &own);
  if (order != Order::kInPlace)
    return Apply(op, arithmetic.option, &own, operand, nullptr, symbolic);
  Apply(op, arithmetic.option, &own, operand, &own, symbolic);
  return self;
}

}  // namespace

void BindTensorArithmetic(py::class_<PyTensor>& tensor) {
  const Arithmetic all[] = {
      {"add", "add", Scalar(1), true},
      {"sub", "sub", Scalar(1)},
      {"mul", "mul", {}, true},
      {"truediv", "div", {}},
      {"floordiv", "div", std::string_view("floor")},
      {"mod", "remainder", {}},
      {"pow", "pow", {}},
      {"and", "bitwise_and", {}, true},
      {"or", "bitwise_or", {}, true},
      {"xor", "bitwise_xor", {}, true},
      {"lshift", "bitwise_left_shift", {}},
      {"rshift", "bitwise_right_shift", {}},
      {"matmul", "matmul", {}},
  };
  for (const Arithmetic& arithmetic : all) {
    for (const auto& [prefix, order] : {std::pair{"__", Order::kForward},
                                        {"__r", Order::kReflected},
                                        {"__i", Order::kInPlace}}) {
      tensor.def((prefix + std::string(arithmetic.method) + "__").c_str(),
                 [arithmetic, op = &FindOperator(arithmetic.op), order = order](
                     const py::object& self, py::handle other) {
                   return Calculate(arithmetic, *op, order, self, other);
                 });
    }
  }
  for (const std::string name : {"neg", "abs"}) {
    tensor.def(("__" + name + "__").c_str(),
               [op = &FindOperator(name)](const PyTensor& self) {
                 const Argument arguments[] = {&self.get(), {}};
                 return Wrap(RunOperator(*op, arguments).front());
               });
  }
  // Defining `__eq__` takes the hash away. Python itself reflects comparisons.
  const py::object hash_by_identity = tensor.attr("__hash__");
  for (const char* name : {"eq", "ne", "lt", "le", "gt", "ge"}) {
    tensor.def(
        ("__" + std::string(name) + "__").c_str(),
        [comparison = Arithmetic{name, name, {}}, op = &FindOperator(name)](
            const py::object& self, py::handle other) {
          return Calculate(comparison, *op, Order::kForward, self, other);
        });
  }
  tensor.attr("__hash__") = hash_by_identity;
  // Makes `array + tensor` our call, which a capture records, and not NumPy's.
  tensor.attr("__array_ufunc__") = py::none();
}

}  // namespace infini::ops::python
