// Quantised constants.
#include "infini/ops/quantization.h"

#include <cstdint>

#include "capi/objects.h"
#include "infini/c_quantization.h"

namespace infini::ops::capi {
namespace {

// The two enums have the same numbers. Throws for PLAIN, and outside the enum.
const FormatInfo& InfoOf(InfiniOpsWeightFormat format) {
  return FindFormat(static_cast<WeightFormat>(format));
}

}  // namespace

extern "C" {

INFINI_OPS_API InfiniOpsStatus infiniOpsGetWeightFormatBlock(
    InfiniOpsWeightFormat format, size_t* block_size, size_t* block_bytes) {
  return Guard([&] {
    size_t& size = INFINI_DEREF(block_size);
    size_t& bytes = INFINI_DEREF(block_bytes);
    const FormatInfo& info = InfoOf(format);
    size = info.block_size;
    bytes = info.block_bytes;
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsQuantize(InfiniOpsHandle handle,
                                                 InfiniOpsTensor source,
                                                 InfiniOpsWeightFormat format,
                                                 InfiniOpsTensor* constant) {
  return GuardOn(handle, [&] {
    InfiniOpsTensor& result = INFINI_DEREF(constant);
    const OwnedTensor made = Quantize(
        HandleOf(handle), ViewOf("source", source), InfoOf(format).format);
    result = NewTensor(made, made.footprint().bytes());
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsCreateConstantFromBlocks(
    const void* blocks, size_t byte_size, InfiniOpsWeightFormat format,
    int32_t rank, const int64_t* shape, InfiniOpsDeviceType device_type,
    int32_t device_index, InfiniOpsTensor* constant) {
  return Guard([&] {
    InfiniOpsTensor& result = INFINI_DEREF(constant);
    const OwnedTensor made =
        FromBlocks(blocks, byte_size, InfoOf(format).format,
                   Tensor::Shape(CopyList("shape", rank, shape)),
                   Device(ToDeviceType(device_type), device_index));
    result = NewTensor(made, made.footprint().bytes());
  });
}

INFINI_OPS_API InfiniOpsStatus infiniOpsGetTensorWeightFormat(
    InfiniOpsTensor tensor, InfiniOpsWeightFormat* format) {
  return Guard([&] {
    InfiniOpsWeightFormat& result = INFINI_DEREF(format);
    result =
        static_cast<InfiniOpsWeightFormat>(FormatOf(ViewOf("tensor", tensor)));
  });
}

}  // extern "C"
}  // namespace infini::ops::capi
