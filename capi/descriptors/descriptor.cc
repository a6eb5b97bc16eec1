// Handles and descriptors, on top of PreparedCall.
#include "capi/descriptors/descriptor.h"

#include <algorithm>
#include <exception>
#include <vector>

#include "capi/strides.h"
#include "eager/dispatch/prepared_call.h"
#include "infini/ops/error.h"
#include "infini/rt/recorder.h"
#include "infinirt.h"
#include "runtime/c_device.h"

struct InfiniopHandle {
  infiniDevice_t device;
  int device_id;
};

struct InfiniopTensorDescriptor {
  infini::ops::Tensor::Shape shape;
  infini::ops::Tensor::Strides strides;
  infiniDtype_t dtype;
};

struct InfiniopDescriptor {
  infini::ops::descriptors::Definition definition;
  InfiniopHandle handle;
  infini::ops::PreparedCall call;
};

namespace infini::ops::descriptors {
namespace {

using Inputs = std::initializer_list<infiniopTensorDescriptor_t>;
using enum Definition::Variant;

// No exception crosses into C. `refused` is the status for a bad argument.
template <typename Work>
infiniStatus_t Guard(const Work& work,
                     infiniStatus_t refused = INFINI_STATUS_BAD_PARAM) {
  try {
    return work();
  } catch (const Error& error) {
    return error.code() == Error::Code::kNotSupported
               ? INFINI_STATUS_NOT_IMPLEMENTED
               : refused;
  } catch (const std::exception&) {
    return INFINI_STATUS_INTERNAL_ERROR;
  }
}

template <typename T>
bool HasNull(std::initializer_list<T*> pointers) {
  return std::find(pointers.begin(), pointers.end(), nullptr) != pointers.end();
}

// For the dtypes that some operator takes.
DataType DataTypeOf(infiniDtype_t dtype) {
  // clang-format off
  switch (dtype) {
    case INFINI_DTYPE_BOOL: return DataType::kBool;
    case INFINI_DTYPE_U8:   return DataType::kUInt8;
    case INFINI_DTYPE_I32:  return DataType::kInt32;
    case INFINI_DTYPE_I64:  return DataType::kInt64;
    case INFINI_DTYPE_F16:  return DataType::kFloat16;
    case INFINI_DTYPE_BF16: return DataType::kBFloat16;
    case INFINI_DTYPE_F32:  return DataType::kFloat32;
    case INFINI_DTYPE_F64:  return DataType::kFloat64;
    default:                throw std::out_of_range("no operator takes it");
  }
  // clang-format on
}

Tensor LayoutOf(const InfiniopTensorDescriptor& tensor,
                const InfiniopHandle& handle) {
  const int index = handle.device == INFINI_DEVICE_CPU ? 0 : handle.device_id;
  return {nullptr, tensor.shape, DataTypeOf(tensor.dtype),
          Device(rt::TypeOf(handle.device), index),
          TameStrides(tensor.shape, tensor.strides)};
}

// The order of the first three checks is part of the interface.
infiniStatus_t Check(const Definition& definition,
                     const InfiniopTensorDescriptor& result, Inputs inputs) {
  const bool writes_bool = definition.variant == kBoolResult;
  if ((Only(result.dtype) &
       (writes_bool ? Only(INFINI_DTYPE_BOOL) : definition.dtypes)) == 0) {
    return INFINI_STATUS_BAD_TENSOR_DTYPE;
  }

  const Tensor layout = LayoutOf(result, {});
  if (layout.ndim() > kMaxRank || layout.footprint().overflows)
    return INFINI_STATUS_BAD_TENSOR_SHAPE;
  for (const auto* input : inputs) {
    if (input->shape != result.shape) return INFINI_STATUS_BAD_TENSOR_SHAPE;
  }

  if (layout.numel() > 0 && layout.HasBroadcastDim())
    return INFINI_STATUS_BAD_TENSOR_STRIDES;

  const auto dtype = writes_bool ? (*inputs.begin())->dtype : result.dtype;
  for (const auto* input : inputs) {
    if (input->dtype != dtype || (Only(dtype) & definition.dtypes) == 0)
      return INFINI_STATUS_BAD_TENSOR_DTYPE;
  }
  return INFINI_STATUS_SUCCESS;
}

// `tensors` has the inputs, then the result. Attributes keep their defaults.
std::vector<Argument> ArgumentsOf(const Definition& definition,
                                  const Operator& op,
                                  const std::vector<Tensor>& tensors) {
  std::vector<Argument> arguments;
  auto next = tensors.begin();
  for (const Parameter& parameter : op.parameters) {
    if ((parameter.accepts & Bit(ArgumentKind::kTensor)) != 0) {
      arguments.emplace_back(&*next++);
    } else if (definition.variant == kFloorQuotient) {
      arguments.emplace_back(std::string_view("floor"));
    } else {
      arguments.push_back(parameter.default_value.value());
    }
  }
  return arguments;
}

infiniStatus_t CheckThenRun(const Definition& definition,
                            const InfiniopDescriptor* desc,
                            const Handle& handle, void* result,
                            std::initializer_list<const void*> inputs) {
  if (desc == nullptr) return INFINI_STATUS_NULL_POINTER;
  // All descriptors have one C type, so the compiler lets a mix-up through.
  if (desc->definition != definition) return INFINI_STATUS_BAD_PARAM;
  const PreparedCall& call = desc->call;
  if (handle.workspace_size_in_bytes() < call.workspace_bytes())
    return INFINI_STATUS_INSUFFICIENT_WORKSPACE;
  if ((call.workspace_bytes() > 0 && handle.workspace() == nullptr) ||
      (!call.empty() && (result == nullptr || HasNull(inputs)))) {
    return INFINI_STATUS_NULL_POINTER;
  }
  call.Run(handle, inputs, result);
  return INFINI_STATUS_SUCCESS;
}

infiniStatus_t CheckThenCreate(const Definition& definition,
                               const InfiniopHandle& handle,
                               InfiniopDescriptor** desc,
                               const InfiniopTensorDescriptor& result,
                               Inputs inputs) {
  if (const auto status = Check(definition, result, inputs)) return status;
  const Operator* op = FindOperator(definition.op);
  if (op == nullptr) return INFINI_STATUS_NOT_IMPLEMENTED;
  std::vector<Tensor> tensors;
  for (const auto* input : inputs) tensors.push_back(LayoutOf(*input, handle));
  tensors.push_back(LayoutOf(result, handle));
  *desc = new InfiniopDescriptor{
      definition, handle, {*op, ArgumentsOf(definition, *op, tensors)}};
  return INFINI_STATUS_SUCCESS;
}

}  // namespace

infiniStatus_t Create(const Definition& definition, infiniopHandle_t handle,
                      InfiniopDescriptor** desc,
                      infiniopTensorDescriptor_t result,
                      Inputs inputs) noexcept {
  if (handle == nullptr || desc == nullptr || result == nullptr ||
      HasNull(inputs)) {
    return INFINI_STATUS_NULL_POINTER;
  }
  // After Check, only strides that overflow or overlap can still fail.
  return Guard(
      [&] {
        return CheckThenCreate(definition, *handle, desc, *result, inputs);
      },
      INFINI_STATUS_BAD_TENSOR_STRIDES);
}

infiniStatus_t GetWorkspaceSize(const InfiniopDescriptor* desc,
                                std::size_t* size) noexcept {
  if (desc == nullptr || size == nullptr) return INFINI_STATUS_NULL_POINTER;
  *size = desc->call.workspace_bytes();
  return INFINI_STATUS_SUCCESS;
}

infiniStatus_t Run(const Definition& definition, const InfiniopDescriptor* desc,
                   void* workspace, std::size_t workspace_size, void* result,
                   std::initializer_list<const void*> inputs,
                   void* stream) noexcept {
  Handle handle;
  handle.set_stream(stream);
  handle.set_workspace(workspace);
  handle.set_workspace_size_in_bytes(workspace_size);
  const infiniStatus_t status = Guard(
      [&] { return CheckThenRun(definition, desc, handle, result, inputs); });
  if (status == INFINI_STATUS_SUCCESS) return status;
  if (const auto recorder = rt::FindRecorder(stream))
    recorder->Invalidate("a call through an infiniop descriptor failed");
  return status;
}

infiniStatus_t Destroy(InfiniopDescriptor* desc) noexcept {
  delete desc;
  return INFINI_STATUS_SUCCESS;
}

extern "C" {

__export infiniStatus_t infiniopCreateHandle(infiniopHandle_t* handle) {
  if (handle == nullptr) return INFINI_STATUS_NULL_POINTER;
  return Guard([&] {
    *handle = new InfiniopHandle{};
    return infinirtGetDevice(&(*handle)->device, &(*handle)->device_id);
  });
}

__export infiniStatus_t infiniopDestroyHandle(infiniopHandle_t handle) {
  delete handle;
  return INFINI_STATUS_SUCCESS;
}

__export infiniStatus_t infiniopCreateTensorDescriptor(
    infiniopTensorDescriptor_t* desc, size_t ndim, const size_t* shape,
    const ptrdiff_t* strides, infiniDtype_t dtype) {
  if (desc == nullptr || (shape == nullptr && ndim > 0))
    return INFINI_STATUS_NULL_POINTER;
  return Guard([&] {
    *desc = new InfiniopTensorDescriptor{
        Tensor::Shape(shape, shape + ndim),
        strides != nullptr ? Tensor::Strides(strides, strides + ndim)
                           : Tensor::RowMajorStrides({shape, ndim}),
        dtype};
    return INFINI_STATUS_SUCCESS;
  });
}

__export infiniStatus_t
infiniopDestroyTensorDescriptor(infiniopTensorDescriptor_t desc) {
  delete desc;
  return INFINI_STATUS_SUCCESS;
}

__export infiniStatus_t infiniopGetDescriptorDeviceType(
    const InfiniopDescriptor* desc, infiniDevice_t* device) {
  if (desc == nullptr || device == nullptr) return INFINI_STATUS_NULL_POINTER;
  *device = desc->handle.device;
  return INFINI_STATUS_SUCCESS;
}

__export infiniStatus_t
infiniopGetDescriptorDeviceId(const InfiniopDescriptor* desc, int* device_id) {
  if (desc == nullptr || device_id == nullptr)
    return INFINI_STATUS_NULL_POINTER;
  *device_id = desc->handle.device_id;
  return INFINI_STATUS_SUCCESS;
}

}  // extern "C"
}  // namespace infini::ops::descriptors
