// How a stream reaches the recorder of the graph layer, which lies above this
// one and is known here only by these interfaces.
#ifndef INFINI_RT_RECORDER_H_
#define INFINI_RT_RECORDER_H_

#include <cstddef>
#include <memory>
#include <string_view>

#include "infini/rt/export.h"
#include "infini/rt/runtime.h"

namespace infini::rt {

// What a runtime::GraphExec points to.
class INFINI_RT_API Launchable {
 public:
  virtual ~Launchable() = default;
  virtual void Launch(runtime::Stream stream) = 0;
};

// What a runtime::Graph points to.
class INFINI_RT_API Recording {
 public:
  virtual ~Recording() = default;
  virtual std::unique_ptr<Launchable> Instantiate() const = 0;
};

// Receives the work of a capturing stream. Thread-safe.
class INFINI_RT_API Recorder {
 public:
  virtual ~Recorder() = default;
  virtual void RecordCopy(void* to, Device to_device, const void* from,
                          Device from_device, std::size_t bytes) = 0;
  virtual void RecordFill(void* to, Device device, int value,
                          std::size_t bytes) = 0;
  // A call was lost, so no graph may come of this capture.
  virtual void Invalidate(std::string_view reason) noexcept = 0;
  // Throws if the capture was invalidated.
  virtual std::unique_ptr<Recording> Finish() = 0;
};

// Chooses the recorder of runtime::StreamBeginCapture. The operator library
// installs its own as it loads; until then only copies and fills can occur.
using RecorderFactory = std::shared_ptr<Recorder> (*)();
INFINI_RT_API void SetRecorderFactory(RecorderFactory factory);

// Sends the work of `stream` to `recorder`. False if the stream is null or
// already capturing.
INFINI_RT_API bool AttachRecorder(runtime::Stream stream,
                                  std::shared_ptr<Recorder> recorder);

// Null unless `stream` is capturing.
INFINI_RT_API std::shared_ptr<Recorder> FindRecorder(runtime::Stream stream);

// Frees every stream that is attached to `recorder`.
INFINI_RT_API void DetachRecorder(const Recorder& recorder);

}  // namespace infini::rt

#endif  // INFINI_RT_RECORDER_H_
