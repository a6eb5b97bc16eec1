#include <cstdint>
#include <limits>

#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"

namespace infini::ops {
namespace {

constexpr auto kMasks =
    DataTypeSet::Of("bool, uint8, float32, float16 or bfloat16",
                    DataType::kBool, DataType::kUInt8, DataType::kFloat16,
                    DataType::kBFloat16, DataType::kFloat32);

void RequireNoDropout(double probability) {
  if (probability != 0)
    ThrowUnsupported("dropout_p is ", probability,
                     ", but dropout is not supported");
}

void RequireHeadGroups(const Operand& query, std::size_t heads,
                       const Operand& key, std::size_t key_heads) {
  if (key_heads == 0 ? heads != 0 : heads % key_heads != 0) {
    ThrowInvalid(query.name(), " has ", heads,
                 " heads, which is not a multiple of ", key.name(), "'s ",
                 key_heads);
  }
}

// Checks a block table, and returns how many keys a row of it spans.
std::size_t CheckedCapacity(const Operand& table, std::size_t batch,
                            std::size_t page_size) {
  RequireDtype(table, kIndices);
  RequireRank(table, 2);
  RequireShape(table, Shape{batch, table->size(1)});
  std::size_t capacity = 0;
  if (__builtin_mul_overflow(page_size, table->size(1), &capacity) ||
      capacity > INT64_MAX / 2) {
    ThrowInvalid("block_table spans a number of keys that overflows");
  }
  return capacity;
}

// For tensors that end in [head, channel].
void CheckHeads(const Operand& query, const Operand& keys,
                const Operand& values) {
  RequireSameRows(values, keys);
  RequireHeadSize(query.name(), query->size(-1));
  RequireHeadSize(values.name(), values->size(-1));
  if (keys->size(-1) != query->size(-1)) {
    ThrowInvalid(keys.name(), " has heads of size ", keys->size(-1), ", but ",
                 query.name(), " of size ", query->size(-1));
  }
  RequireHeadGroups(query, query->size(-2), keys, keys->size(-2));
}

template <typename FlashArgs>
void CheckScoring(const FlashArgs& args, std::size_t batch, std::size_t heads) {
  RequireDtype(args.alibi_slopes, kFloat32);
  if (args.alibi_slopes) {
    RequireShape(args.alibi_slopes, args.alibi_slopes->ndim() == 2
                                        ? Shape{batch, heads}
                                        : Shape{heads});
  }
  if (args.window_size.size() != 2 || args.window_size[0] < -1 ||
      args.window_size[1] < -1) {
    ThrowInvalid("window_size is ", args.window_size,
                 ", but must be two counts, or -1 for no bound");
  }
  if (!(args.softcap >= 0 &&
        args.softcap <= std::numeric_limits<float>::max())) {
    ThrowInvalid("softcap is ", args.softcap,
                 ", but must be a positive, finite float32, or 0 for no cap");
  }
}

void CheckCacheSelection(const FlashAttnWithKvcacheArgs& args) {
  const std::size_t batch = args.q->size(0);
  for (const Operand& each :
       {args.cache_seqlens, args.cache_batch_idx, args.cache_leftpad}) {
    RequireDtype(each, kIndices);
    RequireShape(each, Shape{batch});
  }
  std::size_t capacity = args.k_cache->size(1);
  if (args.block_table) {
    if (args.cache_batch_idx)
      ThrowInvalid("cache_batch_idx cannot be combined with block_table");
    capacity = CheckedCapacity(args.block_table, batch, capacity);
  } else if (!args.cache_batch_idx && args.k_cache->size(0) < batch) {
    ThrowInvalid("k_cache has ", args.k_cache->size(0),
                 " sequences, but q has ", batch);
  }
  const std::size_t added = args.k ? args.k->size(1) : 0;
  if (args.k && !args.cache_seqlens && !args.cache_seqlens_number) {
    ThrowInvalid("k and v need cache_seqlens, to say where they go");
  }
  const std::int64_t length = args.cache_seqlens_number.value_or(0);
  if (length < 0 || static_cast<std::size_t>(length) + added > capacity) {
    ThrowInvalid("cache_seqlens ", length, " and ", added,
                 " new keys do not fit a cache of ", capacity);
  }
}

void CheckNewKeys(const FlashAttnWithKvcacheArgs& args) {
  if (!args.k != !args.v) ThrowInvalid("k and v must be given together");
  if (!args.rotary_cos != !args.rotary_sin)
    ThrowInvalid("rotary_cos and rotary_sin must be given together");
  if (args.k) {
    RequireRank(args.k, 4);
    RequireShape(args.k, Shape{args.q->size(0), args.k->size(1),
                               args.k_cache->size(2), args.k_cache->size(3)});
    RequireShape(args.v, Shape{args.q->size(0), args.k->size(1),
                               args.v_cache->size(2), args.v_cache->size(3)});
  }
  if (args.rotary_cos) {
    if (!args.k)
      ThrowInvalid("rotary_cos applies to new keys, but k is absent");
    RequireRank(args.rotary_cos, 2);
    RequireShape(args.rotary_sin, args.rotary_cos->shape());
    if (args.rotary_cos->size(1) > args.q->size(3) / 2) {
      ThrowInvalid("rotary_cos has ", args.rotary_cos->size(1),
                   " angles, too many for heads of size ", args.q->size(3));
    }
  }
}

}  // namespace

void Check(const ScaledDotProductAttentionArgs& args, Results& results) {
  RequireNoDropout(args.dropout_p);
  for (const Operand& operand : {args.query, args.key, args.value})
    RequireDtype(operand, kNarrowFloats);
  RequireRank(args.query, 2, 4);
  const std::size_t rank = args.query->ndim();
  RequireRank(args.key, rank);
  RequireSameRows(args.value, args.key);
  RequireHeadSize("query", args.query->size(-1));
  RequireHeadSize("value", args.value->size(-1));
  if (args.key->size(-1) != args.query->size(-1) ||
      (rank == 4 && args.key->size(0) != args.query->size(0) &&
       args.key->size(0) != 1)) {
    ThrowInvalid("key has shape ", args.key->shape(),
                 ", which does not suit query's ", args.query->shape());
  }
  if (rank > 2 && args.key->size(-3) != args.query->size(-3) &&
      args.key->size(-3) != 1) {
    if (!args.enable_gqa) {
      ThrowInvalid("key has ", args.key->size(-3), " heads and query ",
                   args.query->size(-3), ", which needs enable_gqa");
    }
    RequireHeadGroups(args.query, args.query->size(-3), args.key,
                      args.key->size(-3));
  }
  Shape shape(args.query->shape());
  shape.back() = args.key->size(-2);
  RequireDtype(args.attn_mask, kMasks);
  if (args.attn_mask && !BroadcastsTo(args.attn_mask->shape(), shape)) {
    ThrowInvalid("attn_mask has shape ", args.attn_mask->shape(),
                 ", which does not broadcast to ", shape);
  }
  shape.back() = args.value->size(-1);
  results.Require(args.out, shape, args.query->dtype());
}

void Check(const FlashAttnWithKvcacheArgs& args, Results& results) {
  for (const Operand& operand : {args.q, args.k_cache, args.v_cache, args.k,
                                 args.v, args.rotary_cos, args.rotary_sin}) {
    RequireDtype(operand, kNarrowFloats);
  }
  RequireRank(args.q, 4);
  RequireRank(args.k_cache, 4);
  CheckHeads(args.q, args.k_cache, args.v_cache);
  const std::size_t batch = args.q->size(0);
  const std::size_t queries = args.q->size(1);
  const std::size_t heads = args.q->size(2);
  CheckNewKeys(args);
  CheckCacheSelection(args);
  CheckScoring(args, batch, heads);

  results.Require(args.out, Shape{batch, queries, heads, args.v_cache->size(3)},
                  args.q->dtype());
  if (args.return_softmax_lse) {
    results.Require(args.softmax_lse, Shape{batch, heads, queries},
                    DataType::kFloat32);
  } else if (args.softmax_lse) {
    ThrowInvalid("softmax_lse is given, but return_softmax_lse is false");
  }
}

void Check(const FlashAttnVarlenFuncArgs& args, Results& results) {
  RequireNoDropout(args.dropout_p);
  for (const Operand& operand : {args.q, args.k, args.v})
    RequireDtype(operand, kNarrowFloats);
  RequireRank(args.q, 3);
  RequireRank(args.k, args.block_table ? 4 : 3);
  CheckHeads(args.q, args.k, args.v);
  RequireDtype(args.cu_seqlens_q, kIndices);
  RequireDtype(args.cu_seqlens_k, kIndices);
  RequireRank(args.cu_seqlens_q, 1);
  if (args.cu_seqlens_q->size(0) == 0)
    ThrowInvalid("cu_seqlens_q is empty, but must begin with 0");
  RequireShape(args.cu_seqlens_k, args.cu_seqlens_q->shape());
  const std::size_t batch = args.cu_seqlens_q->size(0) - 1;
  const std::size_t queries = args.q->size(0);
  const std::size_t heads = args.q->size(1);
  if (args.block_table)
    CheckedCapacity(args.block_table, batch, args.k->size(1));
  CheckScoring(args, batch, heads);

  results.Require(args.out, Shape{queries, heads, args.v->size(-1)},
                  args.q->dtype());
  if (args.return_attn_probs) {
    results.Require(args.softmax_lse, Shape{heads, queries},
                    DataType::kFloat32);
    results.Require(args.s_dmask, Shape{0}, args.q->dtype());
    return;
  }
  for (const Operand& result : {args.softmax_lse, args.s_dmask}) {
    if (result)
      ThrowInvalid(result.name(), " is given, but return_attn_probs is false");
  }
}

}  // namespace infini::ops
