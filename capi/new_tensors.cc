// The tensors that the library makes: constants, temporaries and views.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "capi/objects.h"
#include "infini/c_tensor.h"
#include "infini/ops/views.h"

namespace infini::ops::capi {
namespace {

// `list_arguments` may throw, so it runs within the guard.
template <typename ListArguments>
InfiniOpsStatus NewView(InfiniOpsHandle handle, InfiniOpsTensor tensor,
                        InfiniOpsTensor* view, ViewKind kind,
                        const ListArguments& list_arguments) {
  return GuardOn(handle, [&] {
    const Tensor& base = ViewOf("tensor", tensor);
    InfiniOpsTensor& result = INFINI_DEREF(view);
    const Dims arguments = list_arguments();
    result = NewViewOf(
        tensor,
        handle != nullptr && handle->capture
            ? handle->capture->TakeView(
                  base, kind,
                  std::vector<Extent>(arguments.begin(), arguments.end()))
            : OwnedTensor(ApplyView(base, kind, arguments)));
  });
}

}  // namespace

InfiniOpsTensor NewViewOf(InfiniOpsTensor base, const Tensor& view) {
  const std::size_t bytes = base->fields.byte_size;
  return NewTensor(
      view, bytes - std::min(view.address() - base->view->address(), bytes));
}

extern "C" {

INFINI_OPS_API InfiniOpsStatus infiniOpsCreateConstant(
    InfiniOpsHandle handle, InfiniOpsTensor source, InfiniOpsTensor* constant) {
  return GuardOn(handle, [&] {
    InfiniOpsTensor& result = INFINI_DEREF(constant);
    const OwnedTensor copy =
        Constant(HandleOf(handle), ViewOf("source", source));
    result = NewTensor(copy, copy.footprint().bytes());
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsCreateTemporary(
    InfiniOpsHandle handle, int32_t rank, const int64_t* shape,
    InfiniOpsDataType data_type, InfiniOpsDeviceType device_type,
    int32_t device_index, InfiniOpsTensor* temporary) {
  return GuardOn(handle, [&] {
    InfiniOpsTensor& result = INFINI_DEREF(temporary);
    const OwnedTensor empty =
        Empty(HandleOf(handle), Tensor::Shape(CopyList("shape", rank, shape)),
              ToDataType("data_type", data_type),
              Device(ToDeviceType(device_type), device_index));
    result = NewTensor(empty, empty.footprint().bytes());
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsReshape(InfiniOpsHandle handle,
                                                InfiniOpsTensor tensor,
                                                int32_t rank,
                                                const int64_t* shape,
                                                InfiniOpsTensor* view) {
  return NewView(handle, tensor, view, ViewKind::kReshape,
                 [&] { return CopyList("shape", rank, shape, -1); });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsTranspose(InfiniOpsHandle handle,
                                                  InfiniOpsTensor tensor,
                                                  int64_t axis,
                                                  int64_t other_axis,
                                                  InfiniOpsTensor* view) {
  return NewView(handle, tensor, view, ViewKind::kTranspose, [&] {
    return Dims{axis, other_axis};
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsSlice(InfiniOpsHandle handle,
                                              InfiniOpsTensor tensor,
                                              int64_t axis, int64_t start,
                                              int64_t stop, int64_t step,
                                              InfiniOpsTensor* view) {
  return NewView(handle, tensor, view, ViewKind::kSlice, [&] {
    if (step <= 0) ThrowInvalid("step is ", step, ", but must be positive");
    return Dims{axis, start, stop, step};
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsBroadcastTo(InfiniOpsHandle handle,
                                                    InfiniOpsTensor tensor,
                                                    int32_t rank,
                                                    const int64_t* shape,
                                                    InfiniOpsTensor* view) {
  return NewView(handle, tensor, view, ViewKind::kBroadcast,
                 [&] { return CopyList("shape", rank, shape); });
}

}  // extern "C"
}  // namespace infini::ops::capi
