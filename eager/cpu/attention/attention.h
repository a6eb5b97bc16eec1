// The core of every attention operator.
#ifndef EAGER_CPU_ATTENTION_ATTENTION_H_
#define EAGER_CPU_ATTENTION_ATTENTION_H_

#include <cstddef>
#include <optional>

#include "eager/core/accessor.h"
#include "eager/core/kernel.h"
#include "eager/cpu/movement.h"
#include "eager/ops/attention.h"

namespace infini::ops::cpu {

// `operand` if its heads are contiguous, or else a copy of it in `scratch`.
inline Operand WithContiguousHeads(const Operand& operand,
                                   std::optional<Tensor>& scratch,
                                   Kernel& kernel) {
  if (operand->stride(-1) == 1 || operand->size(-1) <= 1) return operand;
  return Operand(
      scratch.emplace(PrepareScratchCopy(operand, operand->dtype(), kernel)));
}

struct AttentionProblem {
  std::size_t sequences;
  std::size_t queries;  // Of each sequence, or of all if they are packed.
  std::size_t heads;
  std::size_t key_heads;
  std::size_t key_width;
  std::size_t value_width;

  Accessor query;   // [sequence, query, head, channel]
  Accessor keys;    // [page, row, key head, channel], with contiguous channels
  Accessor values;  // The same.
  Accessor out;     // As `query`.
  CacheMap map;
  Window window;
  // Whether the last query stands at the last key, or the first at the first.
  bool aligns_ends;

  std::optional<double> scale;
  float softcap = 0;
  Accessor slopes;    // [sequence, head], or absent
  Accessor mask;      // [sequence, head, query, key], or absent
  Accessor log_sums;  // [sequence, head, query], or absent
  // Present for packed sequences. Then `query`, `out` and `log_sums` take a
  // sequence's first row in place of its number.
  Accessor query_starts;
};

// There must be a query and a head.
void PrepareAttention(const AttentionProblem& problem, Kernel& kernel);

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_ATTENTION_ATTENTION_H_
