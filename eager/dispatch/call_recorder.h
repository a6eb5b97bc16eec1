#ifndef EAGER_DISPATCH_CALL_RECORDER_H_
#define EAGER_DISPATCH_CALL_RECORDER_H_

#include <exception>
#include <memory>

#include "eager/core/call.h"
#include "infini/ops/memory.h"
#include "infini/rt/recorder.h"

namespace infini::ops {

// The graph layer's recorder, as this layer knows it. Thread-safe.
class CallRecorder : public rt::Recorder {
 public:
  // For a capture without a stream. Nothing runs there, so any address will do.
  void* private_stream() { return this; }

  // Copies a call that has passed its checks.
  virtual void Record(const Call& call) = 0;

  // A tensor with the layout of `like` and no memory until the graph runs.
  virtual OwnedTensor NewTemporary(const Tensor& like) = 0;

  // Whether a recorded call writes memory within the range of `tensor`.
  virtual bool HasWritten(const Tensor& tensor) const = 0;
};

// Null unless `handle` is capturing.
std::shared_ptr<CallRecorder> FindCallRecorder(const Handle& handle);

// Runs `work`. If that throws, a capture on `handle` is invalidated.
template <typename Work>
decltype(auto) InvalidateOnThrow(const Handle& handle, const Work& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    if (auto recorder = rt::FindRecorder(handle.stream()))
      recorder->Invalidate(error.what());
    throw;
  }
}

}  // namespace infini::ops

#endif  // EAGER_DISPATCH_CALL_RECORDER_H_
