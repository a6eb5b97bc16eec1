#include "infini/ops/memory.h"

#include <utility>

#include "eager/core/allocation.h"
#include "eager/core/backend.h"
#include "eager/core/overlap.h"
#include "eager/core/packing.h"
#include "eager/core/throw.h"
#include "eager/dispatch/call_recorder.h"
#include "eager/dispatch/validate.h"
#include "infini/functional_ops.h"

namespace infini::ops {
namespace {

Tensor RowMajorLayout(const Tensor::Shape& shape, DataType dtype,
                      Device device) {
  RequireDevice(device);
  Tensor layout(nullptr, shape, dtype, device);
  if (shape.size() > kMaxRank) {
    ThrowUnsupported("rank ", shape.size(), " is past the limit of ", kMaxRank);
  }
  if (layout.footprint().overflows)
    ThrowInvalid("the size of shape ", shape, " overflows");
  return layout;
}

// Where work on `device` goes that is never recorded.
Handle Immediate(const Handle& handle, Device device) {
  const auto recorder = FindCallRecorder(handle);
  if (recorder == nullptr) return handle;
  if (IsGpu(device) && handle.stream() != recorder->private_stream()) {
    // The stream may still have work from before its capture began.
    const DeviceScope scope(device);
    rt::Gpu::Find()->OrderAfter(nullptr, handle.stream());
  }
  return {};
}

template <typename Wait>
void ReportFaults(const Wait& wait) {
  try {
    wait();
  } catch (const std::out_of_range& fault) {
    throw Error(Error::Code::kOutOfRange, fault.what());
  } catch (const std::domain_error& fault) {
    ThrowInvalid(fault.what());
  }
}

}  // namespace

OwnedTensor Allocate(const Tensor::Shape& shape, DataType dtype,
                     Device device) {
  return Empty(Handle(), shape, dtype, device);
}

OwnedTensor Empty(const Handle& handle, const Tensor::Shape& shape,
                  DataType dtype, Device device) {
  const Tensor layout = RowMajorLayout(shape, dtype, device);
  if (const auto recorder = FindCallRecorder(handle))
    return recorder->NewTemporary(layout);
  return PlaceIn(
      *AllocateStorage(layout.footprint().bytes(), device, handle.stream()),
      layout);
}

OwnedTensor Constant(const Handle& handle, const Tensor& source) {
  ValidateTensor("source", source);
  RequireReadable(handle, source);
  if (HasBlocks(source)) return OwnedTensor(source);
  const Tensor layout = RowMajorLayout(Tensor::Shape(source.shape()),
                                       source.dtype(), source.device());
  const Packer packer = PackerFor(layout);
  const auto pack = [&](const Tensor& rows) {
    const auto packed = packer(layout);
    packed->PackRows(rows, 0);
    return PlaceIn(*packed, layout);
  };
  if (packer != nullptr && !source.opaque()) return pack(source);

  const Handle now = Immediate(handle, source.device());
  const auto storage =
      AllocateStorage(layout.footprint().bytes(), source.device(), now.stream(),
                      Storage::Kind::kConstant);
  const Tensor plain(storage->base(), source.shape(), source.dtype(),
                     source.device());
  functional::Copy(now, Config(), source, false, plain);
  // Any stream may read it from now on.
  if (IsGpu(source.device())) Synchronize(now);
  return packer != nullptr ? pack(plain) : PlaceIn(*storage, layout);
}

OwnedTensor Snapshot(const Handle& handle, const Tensor& source,
                     Device device) {
  ValidateTensor("source", source);
  RequireReadable(handle, source);
  RequireDevice(source.device());
  const Handle now = Immediate(handle, source.device());
  const Tensor::Shape shape(source.shape());
  const bool crosses = source.device() != device;
  if (crosses && (source.opaque() || !source.footprint().dense))
    return Snapshot(now, Snapshot(now, source, source.device()), device);
  if (crosses && IsGpu(source.device()) && IsGpu(device))
    return Snapshot(now, Snapshot(now, source, Device()), device);

  OwnedTensor copy = Empty(now, shape, source.dtype(), device);
  if (!crosses) {
    functional::Copy(now, Config(), source, false, copy);
    return copy;
  }
  const DeviceScope scope(IsGpu(device) ? device : source.device());
  const auto move = IsGpu(device) ? &rt::Gpu::Upload : &rt::Gpu::Download;
  ReportFaults([&] {
    (rt::Gpu::Find()->*move)(copy.data(), source.data(),
                             copy.footprint().bytes(), now.stream());
  });
  return copy;
}

void Synchronize(const Handle& handle) {
  InvalidateOnThrow(handle, [&] {
    if (FindCallRecorder(handle))
      ThrowInvalid(
          "a capturing stream cannot be synchronised: nothing runs until a "
          "replay");
  });
  if (rt::Gpu* gpu = rt::Gpu::Find())
    ReportFaults([&] { gpu->Wait(handle.stream()); });
}

void RequireReadable(const Handle& handle, const Tensor& tensor) {
  RequireNoPlaceholder("the tensor", tensor);
  const auto recorder = FindCallRecorder(handle);
  if (recorder != nullptr && recorder->HasWritten(tensor)) {
    ThrowInvalid(
        "the open capture writes this tensor, but nothing runs until a replay; "
        "read it after that");
  }
}

}  // namespace infini::ops
