#include "eager/core/allocation.h"

#include <new>

#include "eager/core/backend.h"
#include "eager/core/overlap.h"
#include "infini/rt/cpu/runtime_.h"

namespace infini::ops {

std::shared_ptr<Storage> AllocateStorage(std::size_t bytes, Device device,
                                         void* stream, Storage::Kind kind) {
  if (IsGpu(device)) {
    const DeviceScope scope(device);
    return rt::Gpu::Find()->Allocate(bytes, kind, stream);
  }
  using Cpu = rt::runtime::Runtime<Device::Type::kCpu>;
  void* memory = nullptr;
  if (Cpu::Malloc(&memory, bytes) != Cpu::kSuccess) throw std::bad_alloc();
  return std::make_shared<Storage>(kind, memory, bytes,
                                   std::shared_ptr<void>(memory, &Cpu::Free));
}

OwnedTensor PlaceIn(const Storage& storage, const Tensor& like) {
  return OwnedTensor(Tensor(
      OffsetAsData(RangeOf(storage).begin - like.footprint().begin),
      like.shape(), like.dtype(), like.device(), like.strides(), &storage));
}

}  // namespace infini::ops
