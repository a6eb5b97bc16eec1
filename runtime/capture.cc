// Which streams are capturing, and the runtime's graph calls.
#include "runtime/capture.h"

#include <atomic>
#include <memory>
#include <mutex>
#include <new>
#include <unordered_map>
#include <utility>

#include "infini/rt/fork.h"
#include "infini/rt/recorder.h"
#include "runtime/guard.h"
#include "runtime/transfer_recorder.h"

namespace infini::rt {
namespace {

// A table beside the streams, because a GPU's stream is the vendor's object.
struct Captures {
  ForkSafeMutex mutex;
  std::unordered_map<runtime::Stream, std::shared_ptr<Recorder>> by_stream;
};

// Never destroyed: other threads may still be calling as the process exits.
Captures& OpenCaptures() {
  static auto* const captures = new Captures;
  return *captures;
}

// Lets eager calls skip the lock while nobody captures.
std::atomic<bool> any_open = false;

std::atomic<RecorderFactory> recorder_factory = &MakeTransferRecorder;

}  // namespace

void SetRecorderFactory(RecorderFactory factory) {
  recorder_factory = factory != nullptr ? factory : &MakeTransferRecorder;
}

bool AttachRecorder(runtime::Stream stream,
                    std::shared_ptr<Recorder> recorder) {
  if (stream == nullptr) return false;
  Captures& captures = OpenCaptures();
  const std::lock_guard lock(captures.mutex);
  if (captures.by_stream.contains(stream)) return false;
  captures.by_stream[stream] = std::move(recorder);
  any_open = true;
  return true;
}

std::shared_ptr<Recorder> FindRecorder(runtime::Stream stream) {
  if (stream == nullptr || !any_open) return nullptr;
  Captures& captures = OpenCaptures();
  const std::lock_guard lock(captures.mutex);
  const auto found = captures.by_stream.find(stream);
  return found == captures.by_stream.end() ? nullptr : found->second;
}

void DetachRecorder(const Recorder& recorder) {
  Captures& captures = OpenCaptures();
  const std::lock_guard lock(captures.mutex);
  std::erase_if(captures.by_stream, [&](const auto& entry) {
    return entry.second.get() == &recorder;
  });
  any_open = !captures.by_stream.empty();
}

void AbandonCapture(runtime::Stream stream) {
  const std::shared_ptr<Recorder> recorder = FindRecorder(stream);
  if (recorder == nullptr) return;
  recorder->Invalidate("its stream was destroyed");
  Captures& captures = OpenCaptures();
  const std::lock_guard lock(captures.mutex);
  captures.by_stream.erase(stream);
  any_open = !captures.by_stream.empty();
}

namespace runtime {

Error StreamBeginCapture(Stream stream, StreamCaptureMode /*mode*/) {
  bool attached = false;
  const Error error = Guard(
      [&] { attached = AttachRecorder(stream, recorder_factory.load()()); });
  return error == kSuccess && !attached ? kErrorInvalidValue : error;
}

Error StreamEndCapture(Stream stream, Graph* graph) {
  const std::shared_ptr<Recorder> recorder = FindRecorder(stream);
  if (recorder == nullptr || graph == nullptr) return kErrorInvalidValue;
  DetachRecorder(*recorder);
  *graph = nullptr;
  const Error error = Guard([&] { *graph = recorder->Finish().release(); });
  return error == kErrorInvalidValue ? kErrorStreamCaptureInvalidated : error;
}

Error GraphInstantiate(GraphExec* exec, Graph graph) {
  if (exec == nullptr || graph == nullptr) return kErrorInvalidValue;
  return Guard(
      [&] { *exec = static_cast<Recording*>(graph)->Instantiate().release(); });
}

Error GraphLaunch(GraphExec exec, Stream stream) {
  const Error error = exec == nullptr ? kErrorInvalidValue : Guard([&] {
    static_cast<Launchable*>(exec)->Launch(stream);
  });
  return InvalidateOnError(error, stream, "GraphLaunch failed");
}

Error GraphDestroy(Graph graph) {
  delete static_cast<Recording*>(graph);
  return kSuccess;
}

Error GraphExecDestroy(GraphExec exec) {
  delete static_cast<Launchable*>(exec);
  return kSuccess;
}

}  // namespace runtime
}  // namespace infini::rt
