#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>
#include <memory>
#include <new>
#include <string>

#include "infini/rt/cpu/runtime_.h"
#include "infini/rt/recorder.h"
#include "runtime/capture.h"
#include "runtime/guard.h"

namespace infini::rt::runtime {
namespace {

using Cpu = Runtime<Device::Type::kCpu>;
using Clock = std::chrono::steady_clock;

// A cache line, and the widest vector.
constexpr std::size_t kAlignment = 64;

// Holds no queue, since work is done at once: its address is its identity.
struct CpuStream {};

struct CpuEvent {
  Clock::time_point time = Clock::now();
  // Set while the last record was on a stream that is still capturing.
  std::weak_ptr<Recorder> capture;
  Stream capture_stream = nullptr;
};

std::shared_ptr<Recorder> OpenCaptureOf(Event event) {
  const auto& state = *static_cast<CpuEvent*>(event);
  auto recorder = state.capture.lock();
  return recorder == FindRecorder(state.capture_stream) ? recorder : nullptr;
}

template <typename T>
Error Store(T* result, T value) {
  if (result == nullptr) return kErrorInvalidValue;
  *result = value;
  return kSuccess;
}

template <typename Object>
Error Create(void** result) {
  if (result == nullptr) return kErrorInvalidValue;
  *result = new (std::nothrow) Object;
  return *result == nullptr ? kErrorMemoryAllocation : kSuccess;
}

// For the calls that a graph cannot stand in for.
Error RefuseInCapture(Stream stream, const char* reason) {
  return InvalidateOnError(
      FindRecorder(stream) ? kErrorStreamCaptureUnsupported : kSuccess, stream,
      reason);
}

bool IsValidCopy(const void* to, const void* from, std::size_t bytes,
                 MemcpyKind kind) {
  return kind >= kMemcpyHostToHost && kind <= kMemcpyDeviceToDevice &&
         (bytes == 0 || (to != nullptr && from != nullptr));
}

// Counts the page cache that the kernel would give up, as sysconf does not.
std::size_t AvailableBytes() {
  std::ifstream info("/proc/meminfo");
  std::string key;
  std::size_t kibibytes = 0;
  while (info >> key >> kibibytes) {
    if (key == "MemAvailable:") return kibibytes * 1024;
    info.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return 0;
}

}  // namespace

Error Cpu::SetDevice(int index) {
  return index == 0 ? kSuccess : kErrorInvalidValue;
}
Error Cpu::GetDevice(int* index) { return Store(index, 0); }
Error Cpu::GetDeviceCount(int* count) { return Store(count, 1); }
Error Cpu::DeviceSynchronize() { return kSuccess; }

Error Cpu::Malloc(void** pointer, std::size_t bytes) {
  if (pointer == nullptr) return kErrorInvalidValue;
  *pointer = nullptr;
  if (bytes == 0) return kSuccess;
  return posix_memalign(pointer, kAlignment, bytes) == 0
             ? kSuccess
             : kErrorMemoryAllocation;
}

Error Cpu::MallocHost(void** pointer, std::size_t bytes) {
  return Malloc(pointer, bytes);
}

Error Cpu::MallocAsync(void** pointer, std::size_t bytes, Stream stream) {
  const Error error = RefuseInCapture(stream, "MallocAsync cannot be recorded");
  return error != kSuccess ? error : Malloc(pointer, bytes);
}

Error Cpu::Free(void* pointer) {
  std::free(pointer);
  return kSuccess;
}

Error Cpu::FreeHost(void* pointer) { return Free(pointer); }

Error Cpu::FreeAsync(void* pointer, Stream stream) {
  const Error error = RefuseInCapture(stream, "FreeAsync cannot be recorded");
  return error != kSuccess ? error : Free(pointer);
}

Error Cpu::MemGetInfo(std::size_t* free, std::size_t* total) {
  if (free == nullptr || total == nullptr) return kErrorInvalidValue;
  *total =
      static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return Guard([&] { *free = AvailableBytes(); });
}

Error Cpu::Memcpy(void* to, const void* from, std::size_t bytes,
                  MemcpyKind kind) {
  if (!IsValidCopy(to, from, bytes, kind)) return kErrorInvalidValue;
  if (bytes > 0) std::memmove(to, from, bytes);
  return kSuccess;
}

Error Cpu::MemcpyAsync(void* to, const void* from, std::size_t bytes,
                       MemcpyKind kind, Stream stream) {
  const auto recorder = FindRecorder(stream);
  if (recorder == nullptr) return Memcpy(to, from, bytes, kind);
  const Error error =
      IsValidCopy(to, from, bytes, kind)
          ? Guard([&] { recorder->RecordCopy(to, from, bytes); })
          : kErrorInvalidValue;
  return InvalidateOnError(error, stream, "MemcpyAsync failed");
}

Error Cpu::Memset(void* to, int value, std::size_t bytes) {
  if (bytes == 0) return kSuccess;
  if (to == nullptr) return kErrorInvalidValue;
  std::memset(to, value, bytes);
  return kSuccess;
}

Error Cpu::MemsetAsync(void* to, int value, std::size_t bytes, Stream stream) {
  const auto recorder = FindRecorder(stream);
  if (recorder == nullptr) return Memset(to, value, bytes);
  const Error error =
      to != nullptr || bytes == 0
          ? Guard([&] { recorder->RecordFill(to, value, bytes); })
          : kErrorInvalidValue;
  return InvalidateOnError(error, stream, "MemsetAsync failed");
}

Error Cpu::StreamCreate(Stream* stream) { return Create<CpuStream>(stream); }

Error Cpu::StreamDestroy(Stream stream) {
  // Else a later stream at this address would be born capturing.
  AbandonCapture(stream);
  delete static_cast<CpuStream*>(stream);
  return kSuccess;
}

Error Cpu::StreamSynchronize(Stream stream) {
  return RefuseInCapture(stream, "a capturing stream cannot be synchronised");
}

Error Cpu::StreamWaitEvent(Stream stream, Event event, unsigned /*flags*/) {
  if (event == nullptr) return kErrorInvalidValue;
  const auto recorder = OpenCaptureOf(event);
  if (recorder == nullptr || recorder == FindRecorder(stream)) return kSuccess;
  // Program order is one valid order for forked work, so one list serves all.
  bool joined = false;
  Guard([&] { joined = AttachRecorder(stream, recorder); });
  if (joined) return kSuccess;
  recorder->Invalidate("a waiting stream could not join the capture");
  return kErrorStreamCaptureUnsupported;
}

Error Cpu::EventCreate(Event* event) { return Create<CpuEvent>(event); }

Error Cpu::EventCreateWithFlags(Event* event, unsigned /*flags*/) {
  return EventCreate(event);
}

Error Cpu::EventRecord(Event event, Stream stream) {
  if (event == nullptr) return kErrorInvalidValue;
  *static_cast<CpuEvent*>(event) = {Clock::now(), FindRecorder(stream), stream};
  return kSuccess;
}

Error Cpu::EventQuery(Event event) {
  if (event == nullptr) return kErrorInvalidValue;
  return OpenCaptureOf(event) ? kErrorCapturedEvent : kSuccess;
}

Error Cpu::EventSynchronize(Event event) { return EventQuery(event); }

Error Cpu::EventDestroy(Event event) {
  delete static_cast<CpuEvent*>(event);
  return kSuccess;
}

Error Cpu::EventElapsedTime(float* milliseconds, Event start, Event end) {
  for (Event event : {start, end}) {
    if (const Error error = EventQuery(event); error != kSuccess) return error;
  }
  const std::chrono::duration<float, std::milli> elapsed =
      static_cast<CpuEvent*>(end)->time - static_cast<CpuEvent*>(start)->time;
  return Store(milliseconds, elapsed.count());
}

}  // namespace infini::rt::runtime
