// Errors, devices, streams and events.
#include <array>
#include <cstdio>
#include <string>
#include <utility>

#include "work.h"

using emulated::Enqueue;
using emulated::Invalidate;
using emulated::IsOutOfMemory;
using emulated::Locked;
using emulated::Resolve;
using emulated::WorkKind;

namespace {

struct Binding {
  int device;
  bool has_context;
};
// Below the current one. A fixed size, so that a push allocates nothing.
thread_local std::array<Binding, 64> covered;
thread_local std::size_t covered_count = 0;

}  // namespace

// Never destroyed: calls are made while the process ends.
EmuProbe& emuProbe() {
  static auto* const probe = new EmuProbe;
  return *probe;
}

EmuCensus& emuCensus() {
  static EmuCensus census;
  return census;
}

int emuIsContextActive(int index) {
  return static_cast<int>(emuCensus().contexts >> index & 1);
}

emuError_t emuGetLastError() {
  return std::exchange(emulated::last_error, emuSuccess);
}

const char* emuGetErrorString(emuError_t error) {
  thread_local std::string text;
  text = "emulated error " + std::to_string(error);
  return text.c_str();
}

emuError_t emuGetDeviceCount(int* count) {
  *count = emulated::kDeviceCount;
  return emuSuccess;
}

emuError_t emuGetDevice(int* index) {
  *index = emulated::current_device;
  return emuSuccess;
}

emuError_t emuSetDevice(int index) {
  if (index < 0 || index >= emulated::kDeviceCount)
    return emulated::last_error = emuErrorInvalidDevice;
  emulated::current_device = index;
  emulated::has_context = false;
  return Locked([] { return emuSuccess; });
}

bool emuHasContext() { return emulated::has_context; }

emuError_t emuPushContext(int index) {
  const Binding binding{emulated::current_device, emulated::has_context};
  const emuError_t error = emuSetDevice(index);
  if (error == emuSuccess) covered.at(covered_count++) = binding;
  return error;
}

emuError_t emuPopContext() {
  const Binding binding = covered.at(--covered_count);
  emulated::current_device = binding.device;
  emulated::has_context = binding.has_context;
  return emuSuccess;
}

emuError_t emuGetDeviceProperties(emuDeviceProp* properties, int index) {
  std::snprintf(properties->name, sizeof(properties->name), "Emulated GPU %d",
                index);
  return emuSuccess;
}

emuError_t emuDeviceSynchronize() {
  return Locked([] {
    ++emuProbe().waits;
    for (emuStream_t stream : emulated::Streams()) {
      if (stream->device != emulated::current_device) continue;
      if (stream->capture)
        return Invalidate(stream, emuErrorStreamCaptureUnsupported);
      emulated::Complete(stream->last);
    }
    return emuSuccess;
  });
}

emuError_t emuStreamCreateWithFlags(emuStream_t* stream, unsigned flags) {
  return Locked([&] {
    if (IsOutOfMemory()) return emuErrorMemoryAllocation;
    ++emuCensus().streams;
    *stream = new EmuStream{.device = emulated::current_device,
                            .blocking = (flags & emuStreamNonBlocking) == 0};
    emulated::Streams().insert(*stream);
    return emuSuccess;
  });
}

emuError_t emuStreamDestroy(emuStream_t stream) {
  return Locked([&] {
    if (emulated::Streams().erase(stream) == 0)
      return emuErrorInvalidResourceHandle;
    emulated::Complete(stream->last);
    --emuCensus().streams;
    delete stream;
    return emuSuccess;
  });
}

emuError_t emuStreamSynchronize(emuStream_t stream) {
  return Locked([&] {
    ++emuProbe().waits;
    emuStream_t resolved = Resolve(stream);
    if (resolved != nullptr && resolved->capture)
      return Invalidate(resolved, emuErrorStreamCaptureUnsupported);
    // A marker, so that the null stream waits for the blocking ones.
    const emuError_t error = Enqueue(stream, WorkKind::kMarker, nullptr);
    if (error == emuSuccess) emulated::Complete(resolved->last);
    return error;
  });
}

emuError_t emuStreamWaitEvent(emuStream_t stream, emuEvent_t event,
                              unsigned /*flags*/) {
  return Locked([&] {
    emuStream_t waiting = Resolve(stream);
    if (waiting == nullptr) return emuErrorInvalidResourceHandle;
    const auto capture = event->capture.lock();
    if (capture == nullptr) {
      return waiting->capture
                 ? Invalidate(waiting, emuErrorStreamCaptureIsolation)
                 : Enqueue(stream, WorkKind::kMarker, nullptr, event->work);
    }
    if (!capture->valid) return emuErrorStreamCaptureInvalidated;
    if (stream == nullptr || stream == emuStreamLegacy)
      return Invalidate(capture->origin, emuErrorStreamCaptureImplicit);
    if (waiting->capture && waiting->capture != capture)
      return Invalidate(waiting, emuErrorStreamCaptureMerge);
    waiting->capture = capture;
    waiting->frontier.insert(event->frontier.begin(), event->frontier.end());
    return emuSuccess;
  });
}

emuError_t emuEventCreateWithFlags(emuEvent_t* event, unsigned /*flags*/) {
  return Locked([&] {
    if (IsOutOfMemory()) return emuErrorMemoryAllocation;
    ++emuCensus().events;
    *event = new EmuEvent;
    return emuSuccess;
  });
}

emuError_t emuEventRecord(emuEvent_t event, emuStream_t stream) {
  return Locked([&] {
    emuStream_t resolved = Resolve(stream);
    if (resolved == nullptr) return emuErrorInvalidResourceHandle;
    if (resolved->capture && !resolved->capture->valid)
      return emuErrorStreamCaptureInvalidated;
    *event = {nullptr, std::make_shared<EmuEvent::Clock::time_point>(),
              resolved->capture, resolved->frontier};
    if (resolved->capture) return emuSuccess;
    const emuError_t error =
        Enqueue(stream, WorkKind::kMarker,
                [time = event->time] { *time = EmuEvent::Clock::now(); });
    event->work = resolved->last;
    return error;
  });
}

emuError_t emuEventQuery(emuEvent_t event) {
  return Locked([&] {
    if (!event->capture.expired()) return emuErrorCapturedEvent;
    if (const emuError_t error = emulated::CheckUnsafeCall()) return error;
    // The work is done by the next query, so that polling comes to an end.
    const bool was_done = event->work == nullptr || event->work->done;
    emulated::Complete(event->work);
    return was_done ? emuSuccess : emuErrorNotReady;
  });
}

emuError_t emuEventSynchronize(emuEvent_t event) {
  return Locked([&] {
    if (const emuError_t error = emulated::CheckUnsafeCall()) return error;
    emuProbe().waits += event->work != nullptr && !event->work->done;
    emulated::Complete(event->work);
    return event->capture.expired() ? emuSuccess : emuErrorCapturedEvent;
  });
}

emuError_t emuEventDestroy(emuEvent_t event) {
  return Locked([&] {
    --emuCensus().events;
    delete event;
    return emuSuccess;
  });
}

emuError_t emuEventElapsedTime(float* milliseconds, emuEvent_t start,
                               emuEvent_t end) {
  return Locked([&] {
    if (start->work == nullptr || end->work == nullptr)
      return emuErrorInvalidResourceHandle;
    if (!start->work->done || !end->work->done) return emuErrorNotReady;
    *milliseconds =
        std::chrono::duration<float, std::milli>(*end->time - *start->time)
            .count();
    return emuSuccess;
  });
}
