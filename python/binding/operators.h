#ifndef PYTHON_BINDING_OPERATORS_H_
#define PYTHON_BINDING_OPERATORS_H_

#include <string_view>
#include <vector>

#include "infini/extent.h"
#include "infini/ops/operator.h"
#include "python/binding/capture.h"

namespace infini::ops::python {

const Operator& FindOperator(std::string_view name);

// The Python function that calls `op`.
py::object FunctionOf(const Operator& op);

// Runs or records a call, and returns the results that it had to allocate.
// Other Python threads run meanwhile if the tensors are large.
std::vector<OwnedTensor> RunOperator(const Operator& op,
                                     Span<Argument> arguments,
                                     py::handle stream = py::handle(),
                                     const Config& config = {},
                                     Span<SymbolicArgument> symbolic = {});

// Sets all of `tensor` to a number, which may be symbolic.
void Fill(const Tensor& tensor, py::handle number);

}  // namespace infini::ops::python

#endif  // PYTHON_BINDING_OPERATORS_H_
