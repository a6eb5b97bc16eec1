#include "runtime/back_end.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "infini/rt/fork.h"
#include "runtime/guard.h"

namespace infini::rt {
namespace {

using runtime::kSuccess;
using Clock = std::chrono::steady_clock;

// A cache line, and the widest vector.
constexpr std::size_t kAlignment = 64;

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

Clock::time_point& TimeOf(runtime::Event event) {
  return *static_cast<Clock::time_point*>(event);
}

struct Streams {
  // Never destroyed: other threads may still be calling as the process exits.
  static Streams& Instance() {
    static auto* const streams = new Streams;
    return *streams;
  }

  ForkSafeMutex mutex;
  std::unordered_map<runtime::Stream, std::unique_ptr<std::byte>> identities;
};

// Work is done at once, so a stream is only an identity and an event a time.
class Cpu final : public BackEnd {
 public:
  Error SetDevice(int index) override {
    return index == 0 ? kSuccess : runtime::kErrorInvalidValue;
  }
  Error GetDevice(int* index) override {
    return Guard([&] { *index = 0; });
  }
  Error GetDeviceCount(int* count) override {
    return Guard([&] { *count = 1; });
  }
  Error DeviceSynchronize() override { return kSuccess; }
  Device DeviceOf(const void* /*pointer*/) override { return {}; }

  Error Malloc(void** pointer, std::size_t bytes) override {
    *pointer = nullptr;
    const bool fails =
        bytes > 0 && posix_memalign(pointer, kAlignment, bytes) != 0;
    return fails ? runtime::kErrorMemoryAllocation : kSuccess;
  }
  Error MallocHost(void** pointer, std::size_t bytes) override {
    return Malloc(pointer, bytes);
  }
  Error MallocAsync(void** pointer, std::size_t bytes,
                    Stream /*stream*/) override {
    return Malloc(pointer, bytes);
  }
  Error Free(void* pointer) override {
    return Guard([&] { std::free(pointer); });
  }
  Error FreeHost(void* pointer) override { return Free(pointer); }
  Error FreeAsync(void* pointer, Stream /*stream*/) override {
    return Free(pointer);
  }
  Error MemGetInfo(std::size_t* free, std::size_t* total) override {
    *total = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) *
                                      sysconf(_SC_PAGESIZE));
    return Guard([&] { *free = AvailableBytes(); });
  }

  Error Memcpy(void* to, const void* from, std::size_t bytes) override {
    return Guard([&] { std::memmove(to, from, bytes); });
  }
  Error MemcpyAsync(void* to, const void* from, std::size_t bytes,
                    Stream /*stream*/) override {
    return Memcpy(to, from, bytes);
  }
  Error MemsetAsync(void* to, int value, std::size_t bytes,
                    Stream /*stream*/) override {
    return Guard([&] { std::memset(to, value, bytes); });
  }

  Error StreamCreate(Stream* stream) override {
    return Guard([&] {
      auto identity = std::make_unique<std::byte>();
      Stream address = identity.get();
      Streams& streams = Streams::Instance();
      const std::lock_guard lock(streams.mutex);
      streams.identities[address] = std::move(identity);
      *stream = address;
    });
  }
  Error StreamDestroy(Stream stream) override {
    Streams& streams = Streams::Instance();
    const std::lock_guard lock(streams.mutex);
    return streams.identities.erase(stream) > 0 ? kSuccess
                                                : runtime::kErrorInvalidValue;
  }
  Error StreamSynchronize(Stream /*stream*/) override { return kSuccess; }
  Error StreamWaitEvent(Stream /*stream*/, Event /*event*/,
                        unsigned /*flags*/) override {
    return kSuccess;
  }

  Error EventCreate(Event* event, unsigned /*flags*/) override {
    return Guard([&] { *event = new Clock::time_point(Clock::now()); });
  }
  Error EventRecord(Event event, Stream /*stream*/) override {
    return Guard([&] { TimeOf(event) = Clock::now(); });
  }
  Error EventQuery(Event /*event*/) override { return kSuccess; }
  Error EventSynchronize(Event /*event*/) override { return kSuccess; }
  Error EventDestroy(Event event) override {
    return Guard([&] { delete &TimeOf(event); });
  }
  Error EventElapsedTime(float* milliseconds, Event start, Event end) override {
    *milliseconds =
        std::chrono::duration<float, std::milli>(TimeOf(end) - TimeOf(start))
            .count();
    return kSuccess;
  }
};

}  // namespace

BackEnd& CpuBackEnd() {
  static Cpu cpu;
  return cpu;
}

bool IsCpuStream(runtime::Stream stream) {
  Streams& streams = Streams::Instance();
  const std::lock_guard lock(streams.mutex);
  return streams.identities.contains(stream);
}

}  // namespace infini::rt
