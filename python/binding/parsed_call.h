#ifndef PYTHON_BINDING_PARSED_CALL_H_
#define PYTHON_BINDING_PARSED_CALL_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <optional>
#include <string>
#include <vector>

#include "infini/ops/operator.h"
#include "infini/ops/views.h"
#include "python/binding/bindings.h"
#include "python/binding/extents.h"

namespace infini::ops::python {

// The arguments of a Python call, matched to an operator's parameters.
//
// Positional arguments fill its parameters from the left, or make up a whole
// form of it. A call that is valid both ways is rejected. A last tensor that
// fits nowhere else is the result.
class ParsedCall {
 public:
  // As in CPython's fast calls, the keywords' values follow `positional`.
  ParsedCall(const Operator& op, Span<PyObject*> positional,
             PyObject* keyword_names);
  ParsedCall(const ParsedCall&) = delete;
  ParsedCall& operator=(const ParsedCall&) = delete;

  Span<Argument> arguments() const { return arguments_; }
  Span<SymbolicArgument> symbolic() const { return symbolic_; }
  py::handle stream() const { return stream_; }
  const Config& config() const { return config_; }

 private:
  struct ArrayView {
    // GCC would zero all of a defaulted one, which takes a tenth of a call.
    ArrayView() {}  // NOLINT(modernize-use-equals-default)
    std::optional<Tensor> tensor;
  };

  void TakeKeywords(PyObject* const* values, PyObject* names);
  Form ChooseForm(Span<PyObject*> positional, Span<unsigned> kinds) const;
  bool Fits(Form form, Span<unsigned> kinds) const;
  int CountMisfits(Form form, Span<PyObject*> positional) const;
  void ChooseByChecks(Form form, Form other);
  Argument Convert(const Parameter& parameter, py::handle value,
                   unsigned kinds);
  Span<std::int64_t> TakeIntegers(py::handle value, std::size_t index);
  const Tensor* Import(py::handle value);
  [[noreturn]] void ThrowInvalid(const std::string& cause) const;

  const Operator& op_;
  Form by_keyword_ = 0;
  SmallVector<Argument, 24> arguments_;
  SymbolicArguments symbolic_;
  py::handle stream_;
  Config config_;
  // What the arguments point into.
  std::array<ArrayView, 4> views_;
  std::size_t view_count_ = 0;
  std::forward_list<OwnedTensor> imports_;
  std::vector<Tensor> tensor_list_;
  std::forward_list<Dims> int_lists_;
};

// As `inspect.signature` reads it from a docstring.
std::string DescribeSignature(const Operator& op);

}  // namespace infini::ops::python

#endif  // PYTHON_BINDING_PARSED_CALL_H_
