#ifndef PYTHON_BINDING_CAPTURE_H_
#define PYTHON_BINDING_CAPTURE_H_

#include <memory>
#include <string_view>

#include "infini/graph.h"

#include "infini/ops/memory.h"
#include "infini/ops/types.h"
#include "python/binding/bindings.h"

namespace infini::ops::python {

// Where this thread's calls on `device` go: its open capture if it has one,
// whatever stream they name; else `stream` if that is an address; else the
// current stream.
Handle CurrentHandle(Device device, py::handle stream = py::handle());

// For work on `device` that reads `source` at once, even during a capture.
Handle ImmediateHandle(const Tensor& source, Device device);

// Torch's current stream once torch uses the GPU, and else the null stream.
void* CurrentStream(Device device);

bool IsCapturing();

// This thread's open capture if it has named extents, and else null.
std::shared_ptr<Capture> CaptureWithExtents();

// While it lives, this thread's open capture, if it has one, is set aside.
class CaptureSuspension {
 public:
  CaptureSuspension();
  CaptureSuspension(const CaptureSuspension&) = delete;
  CaptureSuspension& operator=(const CaptureSuspension&) = delete;
  ~CaptureSuspension();

 private:
  std::shared_ptr<Capture> capture_;
};

// Spoils this thread's open capture, if it has one.
void InvalidateCapture(std::string_view reason);

// Tell this thread's open capture, if it has one, what Python was given.
void NoteReadAsNumbers(const Tensor& tensor);
void NoteTemporary(const Storage& storage);

}  // namespace infini::ops::python

#endif  // PYTHON_BINDING_CAPTURE_H_
