// Quantised constants. Their storage holds blocks of integer codes and scales,
// in one of GGUF's formats, and their dtype is float32.
#ifndef INFINI_OPS_QUANTIZATION_H_
#define INFINI_OPS_QUANTIZATION_H_

#include <cstddef>
#include <string_view>

#include "infini/ops/memory.h"

namespace infini::ops {

// The numbers are GGUF's.
enum class WeightFormat {
  kPlain = 0,
  kQ4_0 = 2,
  kQ4_1 = 3,
  kQ5_0 = 6,
  kQ5_1 = 7,
  kQ8_0 = 8,
  kQ4_K = 12,
  kQ5_K = 13,
  kQ6_K = 14,
  kIQ4_NL = 20,
  kIQ4_XS = 23,
};

struct FormatInfo {
  WeightFormat format;
  const char* name;  // In lower case, as "q8_0".
  std::size_t block_size;
  std::size_t block_bytes;
};

// All but kPlain.
INFINI_OPS_API Span<FormatInfo> QuantizedFormats();
// These throw for any other. The name may be in either case.
INFINI_OPS_API const FormatInfo& FindFormat(WeightFormat format);
INFINI_OPS_API const FormatInfo& FindFormat(std::string_view name);

// That of the storage which `tensor` views.
INFINI_OPS_API WeightFormat FormatOf(const Tensor& tensor);

// A constant on the device of `source`, which holds finite floats: a weight
// `[N, K]`, or experts `[E, N, K]`. K is a multiple of 32, and the format Q8_0
// or Q4_0. It is made at once, even during a capture.
INFINI_OPS_API OwnedTensor Quantize(const Handle& handle, const Tensor& source,
                                    WeightFormat format);

// The same in any format, from a copy of blocks in the host's memory. They run
// along K, and row follows row.
INFINI_OPS_API OwnedTensor FromBlocks(const void* blocks, std::size_t bytes,
                                      WeightFormat format,
                                      const Tensor::Shape& shape,
                                      Device device = {});

// Whether `tensor` is all of a quantised constant, with its rows in order.
INFINI_OPS_API bool HasBlocks(const Tensor& tensor);

// The blocks of such a tensor, as uint8 on the host. Only the last extent is
// another: the bytes of a row.
INFINI_OPS_API OwnedTensor ToBlocks(const Tensor& tensor);

}  // namespace infini::ops

#endif  // INFINI_OPS_QUANTIZATION_H_
