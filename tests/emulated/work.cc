#include "work.h"

#include <utility>

namespace emulated {
namespace {

// A real queue is bounded too, and blocks the host when it is full.
constexpr std::size_t kMaxQueueLength = 1024;

EmuStream* NullStreams() {
  static auto* const streams =
      new EmuStream[kDeviceCount]{{.device = 0}, {.device = 1}};
  return streams;
}

bool IsNull(emuStream_t stream) {
  return stream == &NullStreams()[stream->device];
}

thread_local int call_depth = 0;

}  // namespace

CallScope::CallScope() {
  if (call_depth++ == 0 && emuProbe().before_call) emuProbe().before_call();
  if (std::exchange(has_context, true)) return;
  const std::lock_guard lock(Mutex());
  emuCensus().contexts |= 1U << current_device;
}

CallScope::~CallScope() {
  if (call_depth == 1 && emuProbe().after_call) emuProbe().after_call();
  --call_depth;
}

bool IsOutOfMemory() {
  int& countdown = emuProbe().failure_countdown;
  if (countdown == 0) return false;
  if (countdown == 1 && emuProbe().shortage_lasts) return true;
  return --countdown == 0;
}

std::recursive_mutex& Mutex() {
  static auto* const mutex = new std::recursive_mutex;
  return *mutex;
}

std::set<emuStream_t>& Streams() {
  static auto* const streams =
      new std::set<emuStream_t>{&NullStreams()[0], &NullStreams()[1]};
  return *streams;
}

emuStream_t Resolve(emuStream_t stream) {
  if (stream == nullptr || stream == emuStreamLegacy)
    return &NullStreams()[current_device];
  return Streams().contains(stream) ? stream : nullptr;
}

emuError_t Invalidate(emuStream_t stream, emuError_t error) {
  stream->capture->valid = false;
  return error;
}

emuError_t CheckUnsafeCall() {
  emuError_t error = emuSuccess;
  for (emuStream_t stream : Streams()) {
    const Capture* capture = stream->capture.get();
    if (capture == nullptr || capture->mode == emuStreamCaptureModeRelaxed ||
        thread_mode == emuStreamCaptureModeRelaxed)
      continue;
    const bool both_global = capture->mode == emuStreamCaptureModeGlobal &&
                             thread_mode == emuStreamCaptureModeGlobal;
    if (both_global || capture->thread == std::this_thread::get_id())
      error = Invalidate(stream, emuErrorStreamCaptureUnsupported);
  }
  return error;
}

emuError_t InvalidateOwnCapture() {
  for (emuStream_t stream : Streams()) {
    if (stream->capture &&
        stream->capture->thread == std::this_thread::get_id())
      return Invalidate(stream, emuErrorStreamCaptureUnsupported);
  }
  return emuSuccess;
}

emuError_t Enqueue(emuStream_t stream, WorkKind kind, std::function<void()> run,
                   std::shared_ptr<Work> also_after) {
  stream = Resolve(stream);
  if (stream == nullptr ||
      (kind == WorkKind::kKernel && stream->device != current_device))
    return emuErrorInvalidResourceHandle;
  if (stream->capture) {
    if (!stream->capture->valid) return emuErrorStreamCaptureInvalidated;
    std::vector<EmuGraph::Node>& nodes = stream->capture->graph->nodes;
    nodes.push_back({kind, std::exchange(stream->frontier, {nodes.size()}),
                     std::move(run)});
    return emuSuccess;
  }

  auto work = std::make_shared<Work>(
      Work{{stream->last, std::move(also_after)}, std::move(run)});
  // The null stream and its device's blocking streams wait for one another.
  for (emuStream_t other : Streams()) {
    if (other->device != stream->device || !other->blocking ||
        !stream->blocking || IsNull(other) == IsNull(stream))
      continue;
    if (other->capture) return Invalidate(other, emuErrorStreamCaptureImplicit);
    work->after.push_back(other->last);
  }
  stream->last = work;
  if (++stream->queued % kMaxQueueLength == 0) Complete(work);
  return emuSuccess;
}

void Complete(const std::shared_ptr<Work>& work) {
  if (work == nullptr || work->done) return;
  SetDeviceMemoryOpen(true);
  std::vector<std::shared_ptr<Work>> pending = {work};
  while (!pending.empty()) {
    const std::shared_ptr<Work> next = pending.back();
    if (next != nullptr && !next->after.empty()) {
      pending.push_back(std::move(next->after.back()));
      next->after.pop_back();
      continue;
    }
    pending.pop_back();
    if (next == nullptr || std::exchange(next->done, true)) continue;
    if (const auto run = std::exchange(next->run, nullptr)) run();
  }
  SetDeviceMemoryOpen(false);
}

}  // namespace emulated
