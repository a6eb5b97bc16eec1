// The runtime's calls: each checks its arguments, goes to the recorder if its
// stream is capturing, and else to the calling thread's back end.
#include <cstddef>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "infini/rt/fork.h"
#include "infini/rt/recorder.h"
#include "infini/rt/runtime.h"
#include "runtime/back_end.h"
#include "runtime/capture.h"
#include "runtime/guard.h"

namespace infini::rt::runtime {
namespace {

template <typename... Parameters, typename... Arguments>
Error Forward(Error (BackEnd::*call)(Parameters...), Arguments... arguments) {
  BackEnd* back_end = SelectedBackEnd();
  return back_end != nullptr ? (back_end->*call)(arguments...) : kErrorNoDevice;
}

// As Forward, for a call whose first argument must not be null.
template <typename Call, typename First, typename... Rest>
Error ForwardChecked(Call call, First* first, Rest... rest) {
  return first != nullptr ? Forward(call, first, rest...) : kErrorInvalidValue;
}

// For the calls that cannot be captured.
bool RefusesInCapture(Stream stream, const char* reason) {
  const auto recorder = FindRecorder(stream);
  if (recorder != nullptr) recorder->Invalidate(reason);
  return recorder != nullptr;
}

bool IsValidCopy(const void* to, const void* from, std::size_t bytes,
                 MemcpyKind kind) {
  return kind >= kMemcpyHostToHost && kind <= kMemcpyDeviceToDevice &&
         (bytes == 0 || (to != nullptr && from != nullptr));
}

// The events that were last recorded on a capturing stream.
class CapturedEvents {
 public:
  static CapturedEvents& Instance() {
    static auto* const events = new CapturedEvents;
    return *events;
  }

  void Set(Event event, Stream stream,
           const std::shared_ptr<Recorder>& recorder) {
    const std::lock_guard lock(mutex_);
    events_.erase(event);
    if (recorder != nullptr) events_[event] = {stream, recorder};
  }

  // Null unless that capture is still open.
  std::shared_ptr<Recorder> CaptureOf(Event event) {
    const std::lock_guard lock(mutex_);
    const auto found = events_.find(event);
    if (found == events_.end()) return nullptr;
    auto recorder = found->second.recorder.lock();
    return recorder == FindRecorder(found->second.stream) ? recorder : nullptr;
  }

 private:
  struct Entry {
    Stream stream;
    std::weak_ptr<Recorder> recorder;
  };

  ForkSafeMutex mutex_;
  std::unordered_map<Event, Entry> events_;
};

bool IsCaptured(Event event) {
  return CapturedEvents::Instance().CaptureOf(event) != nullptr;
}

}  // namespace

Error SetDevice(int index) { return Forward(&BackEnd::SetDevice, index); }
Error GetDevice(int* index) {
  return ForwardChecked(&BackEnd::GetDevice, index);
}
Error GetDeviceCount(int* count) {
  return ForwardChecked(&BackEnd::GetDeviceCount, count);
}
Error DeviceSynchronize() { return Forward(&BackEnd::DeviceSynchronize); }

Error Malloc(void** pointer, std::size_t bytes) {
  return ForwardChecked(&BackEnd::Malloc, pointer, bytes);
}

Error MallocHost(void** pointer, std::size_t bytes) {
  return ForwardChecked(&BackEnd::MallocHost, pointer, bytes);
}

Error MallocAsync(void** pointer, std::size_t bytes, Stream stream) {
  if (RefusesInCapture(stream, "MallocAsync cannot be recorded"))
    return kErrorStreamCaptureUnsupported;
  return ForwardChecked(&BackEnd::MallocAsync, pointer, bytes, stream);
}

Error Free(void* pointer) { return Forward(&BackEnd::Free, pointer); }

Error FreeHost(void* pointer) { return Forward(&BackEnd::FreeHost, pointer); }

Error FreeAsync(void* pointer, Stream stream) {
  if (RefusesInCapture(stream, "FreeAsync cannot be recorded"))
    return kErrorStreamCaptureUnsupported;
  return pointer == nullptr ? kSuccess
                            : Forward(&BackEnd::FreeAsync, pointer, stream);
}

Error MemGetInfo(std::size_t* free, std::size_t* total) {
  return total != nullptr ? ForwardChecked(&BackEnd::MemGetInfo, free, total)
                          : kErrorInvalidValue;
}

Error Memcpy(void* to, const void* from, std::size_t bytes, MemcpyKind kind) {
  if (!IsValidCopy(to, from, bytes, kind)) return kErrorInvalidValue;
  return bytes == 0 ? kSuccess : Forward(&BackEnd::Memcpy, to, from, bytes);
}

Error MemcpyAsync(void* to, const void* from, std::size_t bytes,
                  MemcpyKind kind, Stream stream) {
  BackEnd* back_end = SelectedBackEnd();
  Error error = kSuccess;
  if (back_end == nullptr || !IsValidCopy(to, from, bytes, kind)) {
    error = kErrorInvalidValue;
  } else if (const auto recorder = FindRecorder(stream)) {
    error = Guard([&] {
      recorder->RecordCopy(to, back_end->DeviceOf(to), from,
                           back_end->DeviceOf(from), bytes);
    });
  } else if (bytes > 0) {
    error = back_end->MemcpyAsync(to, from, bytes, stream);
  }
  return InvalidateOnError(error, stream, "MemcpyAsync failed");
}

Error Memset(void* to, int value, std::size_t bytes) {
  return MemsetAsync(to, value, bytes, nullptr);
}

Error MemsetAsync(void* to, int value, std::size_t bytes, Stream stream) {
  BackEnd* back_end = SelectedBackEnd();
  Error error = kSuccess;
  if (back_end == nullptr || (to == nullptr && bytes > 0)) {
    error = kErrorInvalidValue;
  } else if (const auto recorder = FindRecorder(stream)) {
    error = Guard([&] {
      recorder->RecordFill(to, back_end->DeviceOf(to), value, bytes);
    });
  } else if (bytes > 0) {
    error = back_end->MemsetAsync(to, value, bytes, stream);
  }
  return InvalidateOnError(error, stream, "MemsetAsync failed");
}

Error StreamCreate(Stream* stream) {
  return ForwardChecked(&BackEnd::StreamCreate, stream);
}

Error StreamDestroy(Stream stream) {
  // Else a later stream at this address would start out capturing.
  AbandonCapture(stream);
  return stream == nullptr ? kSuccess
                           : Forward(&BackEnd::StreamDestroy, stream);
}

Error StreamSynchronize(Stream stream) {
  if (RefusesInCapture(stream, "a capturing stream cannot be synchronised"))
    return kErrorStreamCaptureUnsupported;
  return Forward(&BackEnd::StreamSynchronize, stream);
}

Error StreamWaitEvent(Stream stream, Event event, unsigned flags) {
  if (event == nullptr) return kErrorInvalidValue;
  const auto recorder = CapturedEvents::Instance().CaptureOf(event);
  if (recorder == nullptr)
    return Forward(&BackEnd::StreamWaitEvent, stream, event, flags);
  // Program order is one valid order for forked work, so one list serves all.
  bool joined = recorder == FindRecorder(stream);
  if (!joined) Guard([&] { joined = AttachRecorder(stream, recorder); });
  if (joined) return kSuccess;
  recorder->Invalidate("a waiting stream could not join the capture");
  return kErrorStreamCaptureUnsupported;
}

Error EventCreate(Event* event) { return EventCreateWithFlags(event, 0); }

Error EventCreateWithFlags(Event* event, unsigned flags) {
  return ForwardChecked(&BackEnd::EventCreate, event, flags);
}

Error EventRecord(Event event, Stream stream) {
  if (event == nullptr) return kErrorInvalidValue;
  const auto recorder = FindRecorder(stream);
  const Error error =
      Guard([&] { CapturedEvents::Instance().Set(event, stream, recorder); });
  return error != kSuccess || recorder != nullptr
             ? error
             : Forward(&BackEnd::EventRecord, event, stream);
}

Error EventQuery(Event event) {
  return IsCaptured(event) ? kErrorCapturedEvent
                           : ForwardChecked(&BackEnd::EventQuery, event);
}

Error EventSynchronize(Event event) {
  return IsCaptured(event) ? kErrorCapturedEvent
                           : ForwardChecked(&BackEnd::EventSynchronize, event);
}

Error EventDestroy(Event event) {
  CapturedEvents::Instance().Set(event, nullptr, nullptr);
  return event == nullptr ? kSuccess : Forward(&BackEnd::EventDestroy, event);
}

Error EventElapsedTime(float* milliseconds, Event start, Event end) {
  if (start == nullptr || end == nullptr) return kErrorInvalidValue;
  if (IsCaptured(start) || IsCaptured(end)) return kErrorCapturedEvent;
  return ForwardChecked(&BackEnd::EventElapsedTime, milliseconds, start, end);
}

}  // namespace infini::rt::runtime
