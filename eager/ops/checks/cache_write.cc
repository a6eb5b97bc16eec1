#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"

namespace infini::ops {
namespace {

void CheckCacheWrite(const Operand& rows, const Operand& cache,
                     const Operand& slots) {
  RequireDtype(rows, kFloats);
  RequireDtype(cache, kFloats);
  RequireRank(rows, 3);
  RequireRank(cache, 4);
  RequireShape(cache, Shape{cache->size(0), cache->size(1), rows->size(1),
                            rows->size(2)});
  if (rows->size(0) < slots->size(0)) {
    ThrowInvalid(rows.name(), " has ", rows->size(0),
                 " tokens, but slot_mapping has ", slots->size(0));
  }
}

}  // namespace

void Check(const ReshapeAndCacheFlashArgs& args, Results& /*results*/) {
  if (args.kv_cache_dtype != "auto") {
    ThrowUnsupported("kv_cache_dtype is '", args.kv_cache_dtype,
                     "', but only 'auto' is supported");
  }
  RequireDtype(args.slot_mapping, kIndices);
  RequireRank(args.slot_mapping, 1);
  CheckCacheWrite(args.key, args.key_cache, args.slot_mapping);
  CheckCacheWrite(args.value, args.value_cache, args.slot_mapping);
  RequireSameRows(args.value_cache, args.key_cache);
}

}  // namespace infini::ops
