#ifndef PYTHON_BINDING_CAPTURE_H_
#define PYTHON_BINDING_CAPTURE_H_

#include <string_view>

#include "infini/ops/memory.h"
#include "infini/ops/types.h"
#include "python/binding/bindings.h"

namespace infini::ops::python {

// Where this thread's calls go: its open capture if it has one, whatever stream
// they name, and else `stream`, an address or None.
Handle CurrentHandle(py::handle stream = py::handle());

// Spoils this thread's open capture, if it has one.
void InvalidateCapture(std::string_view reason);

// Tell this thread's open capture, if it has one, what Python was given.
void NoteReadAsNumbers(const Tensor& tensor);
void NoteTemporary(const Storage& storage);

}  // namespace infini::ops::python

#endif  // PYTHON_BINDING_CAPTURE_H_
