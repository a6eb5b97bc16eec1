#include "infini/ops/memory.h"

#include <new>
#include <utility>

#include "eager/allocation.h"
#include "eager/backend.h"
#include "eager/call_recorder.h"
#include "eager/cpu/packed_matrix.h"
#include "eager/overlap.h"
#include "eager/refuse.h"
#include "eager/validate.h"
#include "infini/functional_ops.h"
#include "infini/rt/cpu/runtime_.h"

namespace infini::ops {
namespace {

Tensor RowMajorLayout(const Tensor::Shape& shape, DataType dtype,
                      Device device) {
  FamilyOf(device);
  Tensor layout(nullptr, shape, dtype, device);
  if (shape.size() > kMaxRank) {
    RefuseUnsupported("rank ", shape.size(), " is past the limit of ",
                      kMaxRank);
  }
  if (layout.footprint().overflows)
    Refuse("the size of shape ", shape, " overflows");
  return layout;
}

}  // namespace

std::shared_ptr<Storage> AllocateStorage(std::size_t bytes, Device /*device*/,
                                         Storage::Kind kind) {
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

OwnedTensor Allocate(const Tensor::Shape& shape, DataType dtype,
                     Device device) {
  const Tensor layout = RowMajorLayout(shape, dtype, device);
  return PlaceIn(*AllocateStorage(layout.footprint().bytes(), device), layout);
}

OwnedTensor Empty(const Handle& handle, const Tensor::Shape& shape,
                  DataType dtype, Device device) {
  const auto recorder = FindCallRecorder(handle);
  if (recorder == nullptr) return Allocate(shape, dtype, device);
  return recorder->NewTemporary(RowMajorLayout(shape, dtype, device));
}

OwnedTensor Constant(const Handle& handle, const Tensor& source) {
  ValidateTensor("source", source);
  RequireReadable(handle, source);
  const Tensor layout = RowMajorLayout(Tensor::Shape(source.shape()),
                                       source.dtype(), source.device());
  const bool packs = cpu::IsWorthPacking(source);
  if (packs && !source.opaque()) return PlaceIn(*cpu::Pack(source), layout);

  const auto storage = AllocateStorage(
      layout.footprint().bytes(), source.device(), Storage::Kind::kConstant);
  const Tensor plain(storage->base(), source.shape(), source.dtype(),
                     source.device());
  functional::Copy(Handle(), Config(), source, false, plain);
  return PlaceIn(packs ? *cpu::Pack(plain) : *storage, layout);
}

void Synchronize(const Handle& handle) {
  InvalidateOnThrow(handle, [&] {
    if (FindCallRecorder(handle))
      Refuse(
          "a capturing stream cannot be synchronised: nothing runs until a "
          "replay");
  });
}

void RequireReadable(const Handle& handle, const Tensor& tensor) {
  RefusePlaceholder("the tensor", tensor);
  const auto recorder = FindCallRecorder(handle);
  if (recorder != nullptr && recorder->HasWritten(tensor)) {
    Refuse(
        "the open capture writes this tensor, but nothing runs until a replay; "
        "read it after that");
  }
}

}  // namespace infini::ops
