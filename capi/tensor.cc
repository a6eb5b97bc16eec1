// A C tensor's fields, and the view that they make.
#include <cstdint>
#include <memory>
#include <utility>

#include "capi/objects.h"
#include "capi/strides.h"
#include "eager/dispatch/validate.h"
#include "infini/c_tensor.h"
#include "infini/ops/views.h"

namespace infini::ops::capi {
namespace {

// The C enums are the C++ ones, moved up to make room for INVALID.
constexpr int kEnumShift = 1;

Tensor LayoutOf(const TensorFields& fields) {
  const Tensor::Shape shape(fields.shape);
  const Tensor::Strides strides = fields.strides.empty()
                                      ? Tensor::RowMajorStrides(shape)
                                      : Tensor::Strides(fields.strides);
  return {fields.data,
          shape,
          ToDataType("data_type", fields.data_type),
          Device(ToDeviceType(fields.device_type), fields.device_index),
          TameStrides(shape, strides),
          fields.storage.get()};
}

bool IsComplete(const TensorFields& fields) {
  return fields.data_type != INFINI_OPS_DATA_TYPE_INVALID &&
         fields.device_type != INFINI_OPS_DEVICE_TYPE_INVALID;
}

bool LacksData(const Tensor& view) {
  return view.data() == nullptr && !view.opaque() && view.numel() > 0;
}

// Replaces all fields, or on failure none.
void Assign(InfiniOpsTensorPrivate& tensor, TensorFields fields) {
  std::optional<Tensor> view;
  if (IsComplete(fields)) view.emplace(LayoutOf(fields));
  tensor.view.reset();
  if (view && !Overflows(*view) && !LacksData(*view) &&
      view->footprint().bytes() <= fields.byte_size) {
    tensor.view.emplace(std::move(*view));
  }
  // The caller may hold a getter's pointer to a list that has not changed.
  for (const auto list : {&TensorFields::shape, &TensorFields::strides}) {
    if (fields.*list == tensor.fields.*list)
      fields.*list = std::move(tensor.fields.*list);
  }
  tensor.fields = std::move(fields);
}

template <typename Change>
InfiniOpsStatus Set(InfiniOpsTensor tensor, const Change& change) {
  return Guard([&] {
    TensorFields fields = INFINI_DEREF(tensor).fields;
    change(fields);
    Assign(*tensor, std::move(fields));
  });
}

template <typename T>
InfiniOpsStatus Get(InfiniOpsTensor tensor, T TensorFields::*field, T* result) {
  return Guard(
      [&] { INFINI_DEREF(result) = INFINI_DEREF(tensor).fields.*field; });
}

const std::int64_t* DataOrNull(const Dims& list) {
  return list.empty() ? nullptr : list.data();
}

}  // namespace

DataType ToDataType(const char* name, InfiniOpsDataType data_type) {
  const int value = static_cast<int>(data_type);
  if (data_type < INFINI_OPS_DATA_TYPE_INT8 ||
      data_type > INFINI_OPS_DATA_TYPE_BOOL)
    ThrowInvalid(name, " is ", value, ", which is not a valid data type");
  return static_cast<DataType>(value - kEnumShift);
}

Device::Type ToDeviceType(InfiniOpsDeviceType device_type) {
  const int value = static_cast<int>(device_type);
  if (device_type < INFINI_OPS_DEVICE_TYPE_CPU ||
      device_type > INFINI_OPS_DEVICE_TYPE_ILUVATAR)
    ThrowInvalid("device_type is ", value,
                 ", which is not a valid device type");
  return static_cast<Device::Type>(value - kEnumShift);
}

InfiniOpsDataType FromDataType(DataType dtype) {
  return static_cast<InfiniOpsDataType>(static_cast<int>(dtype) + kEnumShift);
}

InfiniOpsDeviceType FromDeviceType(Device::Type type) {
  return static_cast<InfiniOpsDeviceType>(static_cast<int>(type) + kEnumShift);
}

Dims CopyList(const char* name, std::int64_t count, const std::int64_t* values,
              std::int64_t lowest) {
  if (count < 0) ThrowInvalid("rank is ", count, ", but must not be negative");
  if (count > 0) Deref(name, values);
  Dims list(values, values + count);
  for (std::int64_t value : list) {
    if (value < lowest)
      ThrowInvalid(name, " is ", list, ", but must not be negative");
  }
  return list;
}

InfiniOpsTensor NewTensor(const Tensor& view, std::size_t byte_size) {
  auto tensor = std::make_unique<InfiniOpsTensorPrivate>();
  Assign(
      *tensor,
      {.data = const_cast<void*>(view.data()),
       .byte_size = byte_size,
       .data_type = FromDataType(view.dtype()),
       .device_type = FromDeviceType(view.device().type()),
       .device_index = view.device().index(),
       .shape = Dims(view.shape()),
       .strides = view.IsContiguous() ? Dims() : Dims(view.strides()),
       .storage = view.storage() != nullptr ? view.storage()->shared_from_this()
                                            : nullptr});
  return tensor.release();
}

void ThrowBadTensor(const char* name, InfiniOpsTensor tensor) {
  const TensorFields& fields = Deref(name, tensor).fields;
  if (fields.data_type == INFINI_OPS_DATA_TYPE_INVALID)
    ThrowInvalid(name, " has no data type set");
  if (fields.device_type == INFINI_OPS_DEVICE_TYPE_INVALID)
    ThrowInvalid(name, " has no device type set");
  const Tensor view = LayoutOf(fields);
  if (Overflows(view))
    ThrowInvalid(name, " has a byte size that overflows: shape ", view.shape(),
                 ", strides ", view.strides());
  if (LacksData(view)) ThrowInvalid(name, " has NULL data");
  ThrowInvalid(name, " has byte size ", fields.byte_size,
               ", but its shape and strides need ", view.footprint().bytes());
}

extern "C" {

INFINI_OPS_API InfiniOpsStatus infiniOpsCreateTensor(InfiniOpsTensor* tensor) {
  return Create(tensor);
}

INFINI_OPS_API InfiniOpsStatus infiniOpsDestroyTensor(InfiniOpsTensor tensor) {
  return Destroy(tensor);
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetTensorData(InfiniOpsTensor tensor,
                                                      void* data) {
  return Set(tensor, [&](TensorFields& fields) {
    fields.data = data;
    fields.storage = nullptr;
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetTensorData(InfiniOpsTensor tensor,
                                                      void** data) {
  return Guard([&] {
    const TensorFields& fields = INFINI_DEREF(tensor).fields;
    const bool hidden = fields.storage && (fields.storage->opaque() ||
                                           fields.storage->constant());
    INFINI_DEREF(data) = hidden ? nullptr : fields.data;
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsSetTensorByteSize(InfiniOpsTensor tensor, size_t byte_size) {
  return Set(tensor, [&](TensorFields& fields) {
    if (fields.storage && byte_size > fields.byte_size)
      ThrowInvalid("byte_size cannot grow past the tensor's own ",
                   fields.byte_size, " bytes");
    fields.byte_size = byte_size;
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetTensorByteSize(InfiniOpsTensor tensor, size_t* byte_size) {
  return Get(tensor, &TensorFields::byte_size, byte_size);
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetTensorDataType(
    InfiniOpsTensor tensor, InfiniOpsDataType data_type) {
  return Set(tensor, [&](TensorFields& fields) {
    ToDataType("data_type", data_type);
    fields.data_type = data_type;
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetTensorDataType(
    InfiniOpsTensor tensor, InfiniOpsDataType* data_type) {
  return Get(tensor, &TensorFields::data_type, data_type);
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetTensorDeviceType(
    InfiniOpsTensor tensor, InfiniOpsDeviceType device_type) {
  return Set(tensor, [&](TensorFields& fields) {
    ToDeviceType(device_type);
    fields.device_type = device_type;
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetTensorDeviceType(
    InfiniOpsTensor tensor, InfiniOpsDeviceType* device_type) {
  return Get(tensor, &TensorFields::device_type, device_type);
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsSetTensorDeviceIndex(InfiniOpsTensor tensor, int32_t index) {
  return Set(tensor, [&](TensorFields& fields) {
    if (index < 0)
      ThrowInvalid("index is ", index, ", but must not be negative");
    fields.device_index = index;
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetTensorDeviceIndex(InfiniOpsTensor tensor, int32_t* index) {
  return Get(tensor, &TensorFields::device_index, index);
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetTensorShape(InfiniOpsTensor tensor,
                                                       int32_t rank,
                                                       const int64_t* shape) {
  return Set(tensor, [&](TensorFields& fields) {
    fields.shape = CopyList("shape", rank, shape);
    fields.strides.clear();
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetTensorShape(InfiniOpsTensor tensor,
                                                       int32_t* rank,
                                                       const int64_t** shape) {
  return Guard([&] {
    const Dims& own = INFINI_DEREF(tensor).fields.shape;
    int32_t& count = INFINI_DEREF(rank);
    INFINI_DEREF(shape) = DataOrNull(own);
    count = static_cast<int32_t>(own.size());
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSetTensorStride(InfiniOpsTensor tensor,
                                                        const int64_t* stride) {
  return Set(tensor, [&](TensorFields& fields) {
    fields.strides = CopyList(
        "stride", static_cast<std::int64_t>(fields.shape.size()), stride);
  });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsClearTensorStride(InfiniOpsTensor tensor) {
  return Set(tensor, [](TensorFields& fields) { fields.strides.clear(); });
}

INFINI_OPS_API InfiniOpsStatus
infiniOpsGetTensorStride(InfiniOpsTensor tensor, const int64_t** stride) {
  return Guard([&] {
    INFINI_DEREF(stride) = DataOrNull(INFINI_DEREF(tensor).fields.strides);
  });
}

}  // extern "C"
}  // namespace infini::ops::capi
