// Errors, devices, streams and events.
#include <cstdio>
#include <string>
#include <utility>

#include "work.h"

using emulated::Enqueue;
using emulated::Invalidate;
using emulated::Locked;
using emulated::Resolve;
using emulated::WorkKind;

EmuProbe& emuProbe() {
  static EmuProbe probe;
  return probe;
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
  return Locked([&] {
    if (index < 0 || index >= emulated::kDeviceCount)
      return emuErrorInvalidDevice;
    emulated::current_device = index;
    return emuSuccess;
  });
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
    if (stream == nullptr)
      return Invalidate(capture->origin, emuErrorStreamCaptureImplicit);
    if (waiting->capture && waiting->capture != capture)
      return Invalidate(waiting, emuErrorStreamCaptureMerge);
    waiting->capture = capture;
    waiting->frontier.insert(event->frontier.begin(), event->frontier.end());
    return emuSuccess;
  });
}

emuError_t emuEventCreateWithFlags(emuEvent_t* event, unsigned /*flags*/) {
  *event = new EmuEvent;
  return emuSuccess;
}

emuError_t emuEventRecord(emuEvent_t event, emuStream_t stream) {
  return Locked([&] {
    emuStream_t resolved = Resolve(stream);
    if (resolved == nullptr) return emuErrorInvalidResourceHandle;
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
    // The work is done by the next query, so that polling comes to an end.
    const bool was_done = event->work == nullptr || event->work->done;
    emulated::Complete(event->work);
    return was_done ? emuSuccess : emuErrorNotReady;
  });
}

emuError_t emuEventSynchronize(emuEvent_t event) {
  return Locked([&] {
    ++emuProbe().waits;
    emulated::Complete(event->work);
    return event->capture.expired() ? emuSuccess : emuErrorCapturedEvent;
  });
}

emuError_t emuEventDestroy(emuEvent_t event) {
  return Locked([&] {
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
