// What cuDNN is asked to compute. Equal problems share a plan.
#ifndef EAGER_GPU_DNN_PROBLEMS_H_
#define EAGER_GPU_DNN_PROBLEMS_H_

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>

#include "infini/rt/data_type.h"

namespace infini::ops::gpu {

// In bytes, of every argument.
inline constexpr std::size_t kDnnAlignment = 16;

struct DnnTensor {
  using Extents = std::array<std::int64_t, 4>;

  auto operator<=>(const DnnTensor&) const = default;

  rt::DataType dtype;
  Extents shape;
  Extents strides;  // In elements.
};

// Tensors are [sequence or page, head, position, channel], all of one dtype.
struct DnnAttention {
  // Those from kQueryLengths on are dense int32, with an entry or a row for
  // each sequence. Offsets count elements, and have one more for the end.
  enum Argument {
    kQuery,
    kKey,
    kValue,
    kOut,
    kBias,
    kQueryLengths,
    kKeyLengths,
    kPageTable,
    kQueryOffsets,
    kKeyOffsets,
    kValueOffsets,
    kOutOffsets,
    kArguments,
  };

  auto operator<=>(const DnnAttention&) const = default;

  DnnTensor query;
  DnnTensor key;
  DnnTensor value;
  DnnTensor out;
  float scale = 1;
  std::optional<DnnTensor> bias;  // [sequence or 1, head or 1, query, key]
  // The causal mask is aligned bottom-right with lengths, and else top-left.
  bool has_lengths = false;
  bool is_causal = false;
  // With both, how many keys a query sees. 0 is no limit.
  std::int32_t window = 0;
  std::int64_t table_width = 0;  // 0 without pages.
  // Whether sequences start at offsets, in place of their first stride.
  bool packs_queries = false;
  bool packs_keys = false;
};

// Tensors are [image or filter, channel, y, x]. The channels imply the groups.
struct DnnConvolution {
  enum Argument { kInput, kWeight, kOut, kBias };
  using Pair = std::array<std::int64_t, 2>;

  auto operator<=>(const DnnConvolution&) const = default;

  DnnTensor input;
  DnnTensor weight;
  DnnTensor out;
  Pair stride;
  Pair dilation;
  Pair padding_before;
  Pair padding_after;
  bool has_bias = false;  // Dense, and of the same dtype.
};

using DnnProblem = std::variant<DnnAttention, DnnConvolution>;

}  // namespace infini::ops::gpu

#endif  // EAGER_GPU_DNN_PROBLEMS_H_
