#include "python/binding/dlpack.h"

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

#include "infini/ops/error.h"
#include "infini/ops/views.h"
#include "infini/rt/gpu.h"
#include "python/binding/capture.h"
#include "python/binding/import.h"
#include "python/binding/types.h"

namespace infini::ops::python {
namespace {

// The DLPack 1 ABI. Debian's header predates versions and the read-only flag.
struct WireType {
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;

  bool operator==(const WireType&) const = default;
};

struct WireTensor {
  void* data;
  std::int32_t device_type;
  std::int32_t device_index;
  std::int32_t rank;
  WireType type;
  std::int64_t* shape;
  std::int64_t* strides;
  std::uint64_t byte_offset;
};

struct Unversioned {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  WireTensor tensor;
  void* context;
  void (*deleter)(Unversioned*);
};

struct Versioned {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";

  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  WireTensor tensor;
};

constexpr std::uint64_t kReadOnlyFlag = 1;
constexpr std::uint64_t kCopiedFlag = 2;
constexpr std::int32_t kHostDevice = 1;
constexpr std::int32_t kCudaDevice = 2;
// It names no vendor, so it stands for the one that is built.
constexpr std::int32_t kOtherDevice = 12;
constexpr std::int32_t kPinnedHostDevice = 3;
constexpr std::int32_t kCudaManagedDevice = 13;

WireType WireTypeOf(DataType dtype) {
  // By DataType: signed 0, unsigned 1, float 2, bfloat 4, bool 6.
  constexpr rt::DataTypeMap<std::uint8_t> kCodes = {
      {0, 0, 0, 0, 1, 1, 1, 1, 2, 4, 2, 2, 6}};
  return {kCodes.at(dtype),
          static_cast<std::uint8_t>(8 * rt::kDataTypeToSize.at(dtype)), 1};
}

DataType DataTypeOf(WireType type) {
  for (std::size_t i = 0; i < rt::kDataTypeCount; ++i) {
    if (WireTypeOf(static_cast<DataType>(i)) == type)
      return static_cast<DataType>(i);
  }
  throw Error(Error::Code::kNotSupported,
              "DLPack type " + std::to_string(type.code) + " of " +
                  std::to_string(type.bits) + " bits is not supported");
}

Device DeviceOf(std::int32_t type, std::int32_t index) {
  if (type == kHostDevice || type == kPinnedHostDevice) return {};
  if (type == kCudaDevice || type == kCudaManagedDevice)
    return {CudaType(), index};
  const rt::Gpu* gpu = rt::Gpu::Find();
  if (type == kOtherDevice && gpu != nullptr && gpu->type() != CudaType())
    return {gpu->type(), index};
  throw Error(
      Error::Code::kNotSupported,
      "DLPack device type " + std::to_string(type) + " is not supported");
}

std::int32_t WireDeviceOf(Device device) {
  if (device.type() == Device::Type::kCpu) return kHostDevice;
  return device.type() == CudaType() ? kCudaDevice : kOtherDevice;
}

template <typename Managed>
OwnedTensor Consume(py::capsule capsule) {
  auto* managed = capsule.get_pointer<Managed>();
  bool writable = true;
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->major != 1)
      throw py::buffer_error("DLPack version " +
                             std::to_string(managed->major) +
                             " is not supported");
    writable = (managed->flags & kReadOnlyFlag) == 0;
  }
  const WireTensor& wire = managed->tensor;
  const Tensor::Shape shape(wire.shape, wire.shape + wire.rank);
  const Tensor layout(
      static_cast<std::byte*>(wire.data) + wire.byte_offset, shape,
      DataTypeOf(wire.type), DeviceOf(wire.device_type, wire.device_index),
      wire.strides != nullptr
          ? Tensor::Strides(wire.strides, wire.strides + wire.rank)
          : Tensor::RowMajorStrides(shape));
  // From here on the tensor is ours to delete, and a capsule of ours will.
  capsule.set_name(Managed::kUsedName);
  return Borrow(layout, writable, py::capsule(managed, [](void* pointer) {
                  auto* owned = static_cast<Managed*>(pointer);
                  if (owned->deleter != nullptr) owned->deleter(owned);
                }));
}

template <typename Managed>
py::capsule Produce(const OwnedTensor& tensor, std::uint64_t flags) {
  struct Export {
    OwnedTensor tensor;
    Dims shape;
    Dims strides;
    Managed managed;
  };
  std::unique_ptr<Export> own(
      new Export{tensor, Dims(tensor.shape()), Dims(tensor.strides()), {}});
  Managed& managed = own->managed;
  managed.tensor = {
      own->tensor.data(),         WireDeviceOf(tensor.device()),
      tensor.device().index(),    static_cast<std::int32_t>(tensor.ndim()),
      WireTypeOf(tensor.dtype()), own->shape.data(),
      own->strides.data(),        0};
  managed.deleter = [](Managed* self) {
    delete static_cast<Export*>(self->context);
  };
  if constexpr (std::is_same_v<Managed, Versioned>) {
    managed.major = 1;
    managed.flags = flags;
  }
  py::capsule capsule(&managed, Managed::kName, [](PyObject* object) {
    if (PyCapsule_IsValid(object, Managed::kName) == 0) return;  // Consumed.
    auto* unused =
        static_cast<Managed*>(PyCapsule_GetPointer(object, Managed::kName));
    unused->deleter(unused);
  });
  managed.context = own.release();
  return capsule;
}

py::object RequestCapsule(py::handle producer, py::handle stream) {
  if (PyCapsule_CheckExact(producer.ptr()))
    return py::reinterpret_borrow<py::object>(producer);
  py::dict options;
  if (py::hasattr(producer, "__dlpack_device__")) {
    const Dims place = ToDims(producer.attr("__dlpack_device__")());
    if (place.size() == 2 &&
        (place[0] == kCudaDevice || place[0] == kCudaManagedDevice ||
         place[0] == kOtherDevice)) {
      const Device device =
          DeviceOf(static_cast<int>(place[0]), static_cast<int>(place[1]));
      const std::int64_t number =
          stream && !stream.is_none()
              ? ToInt(stream)
              : reinterpret_cast<std::int64_t>(CurrentStream(device));
      options["stream"] = number != 0 ? number : kDlpackNullStream;
    }
  }
  try {
    return producer.attr("__dlpack__")(
        **options, py::arg("max_version") = py::make_tuple(1, 0));
  } catch (const py::error_already_set& error) {
    // The protocol's way for a producer to say that it predates versions.
    if (!error.matches(PyExc_TypeError)) throw;
    return producer.attr("__dlpack__")(**options);
  }
}

}  // namespace

OwnedTensor ImportDlpack(py::handle producer, py::handle stream) {
  const py::object capsule = RequestCapsule(producer, stream);
  if (PyCapsule_IsValid(capsule.ptr(), Versioned::kName) != 0)
    return Consume<Versioned>(capsule);
  if (PyCapsule_IsValid(capsule.ptr(), Unversioned::kName) != 0)
    return Consume<Unversioned>(capsule);
  throw py::value_error("expected a DLPack capsule that has not been consumed");
}

py::capsule ExportDlpack(const OwnedTensor& tensor, bool versioned,
                         bool is_copy) {
  const bool read_only = !tensor.storage()->writable();
  if (versioned)
    return Produce<Versioned>(
        tensor, (read_only ? kReadOnlyFlag : 0) | (is_copy ? kCopiedFlag : 0));
  if (read_only)
    throw py::buffer_error("a read-only tensor needs DLPack 1.0 or newer");
  return Produce<Unversioned>(tensor, 0);
}

py::tuple DlpackDevice(Device device) {
  return py::make_tuple(WireDeviceOf(device), device.index());
}

}  // namespace infini::ops::python
