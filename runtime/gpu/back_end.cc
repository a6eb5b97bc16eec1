// The runtime's calls, on the vendor's.
#include "runtime/back_end.h"

#include "runtime/gpu/contexts.h"
#include "runtime/gpu/faults.h"
#include "runtime/gpu/vendor.h"
#include "vendor_context.h"

namespace infini::rt {
namespace gpu {
namespace {

#define INFINI_CALL(name, ...) Cleared(INFINI_VENDOR(name)(__VA_ARGS__))

VendorEvent NativeEvent(void* event) { return static_cast<VendorEvent>(event); }

// The vendor tells a copy's direction from its addresses.
constexpr auto kAnyDirection = INFINI_VENDOR(MemcpyDefault);

class VendorBackEnd final : public BackEnd {
 public:
  Error SetDevice(int index) override {
    const Error error = INFINI_CALL(SetDevice, index);
    if (error == runtime::kSuccess) NoteDeviceInUse(index);
    return error;
  }
  Error PushDevice(int index) override {
    const Error error = Cleared(gpu::PushDevice(index));
    if (error == runtime::kSuccess) NoteDeviceInUse(index);
    return error;
  }
  Error PopDevice(int previous) override {
    return Cleared(gpu::PopDevice(previous));
  }
  Error GetDevice(int* index) override { return INFINI_CALL(GetDevice, index); }
  Error GetDeviceCount(int* count) override {
    *count = 0;  // Without a driver it is not written.
    return INFINI_CALL(GetDeviceCount, count);
  }
  Error DeviceSynchronize() override {
    const Error error = INFINI_CALL(DeviceSynchronize);
    return error == runtime::kSuccess && TakeAnyFault()
               ? runtime::kErrorIndexOutOfRange
               : error;
  }
  Device DeviceOf(const void* pointer) override {
    const AnyContext context(pointer);
    PointerAttributes attributes{};
    INFINI_CALL(PointerGetAttributes, &attributes, pointer);
    const bool on_device = attributes.type == INFINI_VENDOR(MemoryTypeDevice) ||
                           attributes.type == INFINI_VENDOR(MemoryTypeManaged);
    return on_device ? Device(kDeviceType, attributes.device) : Device();
  }

  Error Malloc(void** pointer, std::size_t bytes) override {
    return INFINI_CALL(Malloc, pointer, bytes);
  }
  Error MallocHost(void** pointer, std::size_t bytes) override {
    return Cleared(MallocPinned(pointer, bytes));
  }
  Error MallocAsync(void** pointer, std::size_t bytes, Stream stream) override {
    const AnyContext context(stream);
    return Cleared(MallocInOrder(pointer, bytes, Native(stream)));
  }
  Error Free(void* pointer) override {
    const AnyContext context(pointer);
    return INFINI_CALL(Free, pointer);
  }
  Error FreeHost(void* pointer) override {
    const AnyContext context(pointer);
    return INFINI_CALL(FreeHost, pointer);
  }
  Error FreeAsync(void* pointer, Stream stream) override {
    const AnyContext context(stream);
    return Cleared(FreeInOrder(pointer, Native(stream)));
  }
  Error MemGetInfo(std::size_t* free, std::size_t* total) override {
    return INFINI_CALL(MemGetInfo, free, total);
  }

  Error Memcpy(void* to, const void* from, std::size_t bytes) override {
    return INFINI_CALL(Memcpy, to, from, bytes, kAnyDirection);
  }
  Error MemcpyAsync(void* to, const void* from, std::size_t bytes,
                    Stream stream) override {
    const AnyContext context(stream);
    return INFINI_CALL(MemcpyAsync, to, from, bytes, kAnyDirection,
                       Native(stream));
  }
  Error MemsetAsync(void* to, int value, std::size_t bytes,
                    Stream stream) override {
    const AnyContext context(stream);
    return INFINI_CALL(MemsetAsync, to, value, bytes, Native(stream));
  }

  Error StreamCreate(Stream* stream) override {
    return INFINI_CALL(StreamCreateWithFlags,
                       reinterpret_cast<VendorStream*>(stream), 0);
  }
  Error StreamDestroy(Stream stream) override {
    const AnyContext context(stream);
    // Its cached memory would go at once to a new stream at the same address.
    INFINI_CALL(StreamSynchronize, Native(stream));
    return INFINI_CALL(StreamDestroy, Native(stream));
  }
  Error StreamSynchronize(Stream stream) override {
    const AnyContext context(stream);
    const Error error = INFINI_CALL(StreamSynchronize, Native(stream));
    return error == runtime::kSuccess && TakeFault(stream)
               ? runtime::kErrorIndexOutOfRange
               : error;
  }
  Error StreamWaitEvent(Stream stream, Event event, unsigned flags) override {
    const AnyContext context(stream);
    return INFINI_CALL(StreamWaitEvent, Native(stream), NativeEvent(event),
                       flags);
  }

  Error EventCreate(Event* event, unsigned flags) override {
    return INFINI_CALL(EventCreateWithFlags,
                       reinterpret_cast<VendorEvent*>(event), flags);
  }
  Error EventRecord(Event event, Stream stream) override {
    const AnyContext context(stream);
    return INFINI_CALL(EventRecord, NativeEvent(event), Native(stream));
  }
  Error EventQuery(Event event) override {
    const AnyContext context(event);
    return INFINI_CALL(EventQuery, NativeEvent(event));
  }
  Error EventSynchronize(Event event) override {
    const AnyContext context(event);
    return INFINI_CALL(EventSynchronize, NativeEvent(event));
  }
  Error EventDestroy(Event event) override {
    const AnyContext context(event);
    return INFINI_CALL(EventDestroy, NativeEvent(event));
  }
  Error EventElapsedTime(float* milliseconds, Event start, Event end) override {
    const AnyContext context(start);
    return INFINI_CALL(EventElapsedTime, milliseconds, NativeEvent(start),
                       NativeEvent(end));
  }
};

}  // namespace
}  // namespace gpu

BackEnd* GpuBackEnd() {
  static gpu::VendorBackEnd back_end;
  return &back_end;
}

}  // namespace infini::rt
