// Named extents, and the shapes and views that may hold them.
#ifndef PYTHON_BINDING_EXTENTS_H_
#define PYTHON_BINDING_EXTENTS_H_

#include <vector>

#include "infini/graph.h"
#include "python/binding/bindings.h"

namespace infini::ops::python {

using Extents = std::vector<Extent>;

bool IsExtent(py::handle object);
// An integer or an Extent, and one of those or a sequence of them.
Extent ToExtent(py::handle object);
Extents ToExtents(py::handle object);
// An int if it is fixed.
py::object FromExtent(const Extent& extent);

// An Extent or a SymbolicFloat.
bool IsSymbolic(py::handle object);
SymbolicScalar ToSymbolicScalar(py::handle object);
py::object FromSymbolicScalar(const SymbolicScalar& number);
[[noreturn]] void ThrowNotANumber(const char* use,
                                  const SymbolicScalar& number);

// The number for a call's `parameter`. A symbolic one gives its example, and is
// added to `symbolic`.
using SymbolicArguments = std::vector<SymbolicArgument>;
Scalar TakeNumber(py::handle object, std::size_t parameter,
                  SymbolicArguments& symbolic, std::size_t item = 0);

Extents ShapeOf(const Tensor& tensor);
// Throws if `what`, a number that Python asks for, depends on a named extent.
void RequireFixedShape(const Tensor& tensor, const char* what);
void RequireFixedStrides(const Tensor& tensor);

// The open capture records the view if its size may vary.
OwnedTensor TakeView(const Tensor& tensor, ViewKind kind,
                     const Extents& arguments);

}  // namespace infini::ops::python

#endif  // PYTHON_BINDING_EXTENTS_H_
