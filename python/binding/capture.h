#ifndef PYTHON_BINDING_CAPTURE_H_
#define PYTHON_BINDING_CAPTURE_H_

#include <memory>
#include <string_view>
#include <vector>

#include "infini/graph.h"

#include "infini/ops/memory.h"
#include "infini/ops/types.h"
#include "python/binding/bindings.h"

namespace infini::ops::python {

// "The open capture" is this thread's. One that began in a coroutine is open
// only while that task runs.

// Where calls on `device` go: the open capture if there is one, whatever stream
// they name; else `stream` if that is an address; else the current stream.
Handle CurrentHandle(Device device, py::handle stream = py::handle());

// For work on `device` that reads `source` at once, even during a capture.
Handle ImmediateHandle(const Tensor& source, Device device);

// Torch's current stream once torch uses the GPU, and else the null stream.
void* CurrentStream(Device device);

bool IsCapturing();

// The open capture if it has named extents, and else null.
std::shared_ptr<Capture> CaptureWithExtents();

// While it lives, this thread's captures are set aside.
class CaptureSuspension {
 public:
  CaptureSuspension();
  CaptureSuspension(const CaptureSuspension&) = delete;
  CaptureSuspension& operator=(const CaptureSuspension&) = delete;
  ~CaptureSuspension();

 private:
  std::vector<std::weak_ptr<Capture>> captures_;
};

// Invalidates the open capture, if there is one.
void InvalidateCapture(std::string_view reason);

// Tells the open capture's observer, if there is one, of something that Python
// is about to do and no replay repeats. `Use` in _core.pyi lists the uses.
void Observe(const char* use, py::handle object);

// Tells the open capture, if there is one, that Python was given a temporary.
void NoteTemporary(const Storage& storage);

}  // namespace infini::ops::python

#endif  // PYTHON_BINDING_CAPTURE_H_
