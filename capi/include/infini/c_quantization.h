// Quantised constants in C. Their storage holds blocks of integer codes and
// scales, in one of GGUF's formats, and their data type is float32.
#ifndef INFINI_C_QUANTIZATION_H_
#define INFINI_C_QUANTIZATION_H_

#include "infini/c_types.h"

INFINI_OPS_BEGIN_C

// The numbers are those of GGUF's tensor types.
typedef enum InfiniOpsWeightFormat INFINI_OPS_ENUM_BASE {
  INFINI_OPS_WEIGHT_FORMAT_PLAIN = 0,
  INFINI_OPS_WEIGHT_FORMAT_Q4_0 = 2,
  INFINI_OPS_WEIGHT_FORMAT_Q4_1 = 3,
  INFINI_OPS_WEIGHT_FORMAT_Q5_0 = 6,
  INFINI_OPS_WEIGHT_FORMAT_Q5_1 = 7,
  INFINI_OPS_WEIGHT_FORMAT_Q8_0 = 8,
  INFINI_OPS_WEIGHT_FORMAT_Q4_K = 12,
  INFINI_OPS_WEIGHT_FORMAT_Q5_K = 13,
  INFINI_OPS_WEIGHT_FORMAT_Q6_K = 14,
  INFINI_OPS_WEIGHT_FORMAT_IQ4_NL = 20,
  INFINI_OPS_WEIGHT_FORMAT_IQ4_XS = 23,
} InfiniOpsWeightFormat;

// The elements and the bytes of one block, in any format but PLAIN.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetWeightFormatBlock(
    InfiniOpsWeightFormat format, size_t* block_size, size_t* block_bytes);

// A constant on the device of `source`, which holds finite floats: a weight
// [N, K], or experts [E, N, K]. K is a multiple of 32, and the format Q8_0 or
// Q4_0. It is made at once, even during a capture.
INFINI_OPS_API InfiniOpsStatus infiniOpsQuantize(InfiniOpsHandle handle,
                                                 InfiniOpsTensor source,
                                                 InfiniOpsWeightFormat format,
                                                 InfiniOpsTensor* constant);

// The same in any format but PLAIN, from a copy of blocks in the host's memory.
// They run along K, and row follows row.
INFINI_OPS_API InfiniOpsStatus infiniOpsCreateConstantFromBlocks(
    const void* blocks, size_t byte_size, InfiniOpsWeightFormat format,
    int32_t rank, const int64_t* shape, InfiniOpsDeviceType device_type,
    int32_t device_index, InfiniOpsTensor* constant);

// That of the constant which `tensor` is or views, or else PLAIN.
INFINI_OPS_API InfiniOpsStatus infiniOpsGetTensorWeightFormat(
    InfiniOpsTensor tensor, InfiniOpsWeightFormat* format);

INFINI_OPS_END_C

#endif  // INFINI_C_QUANTIZATION_H_
