#include "eager/ops/sorting.h"

#include "eager/core/row_loops.h"

namespace infini::ops {

void Check(const SortProblem& call, Results& results) {
  ResolveDim(call.dim, call.input->ndim());
  if (call.gives_values)
    results.Require(call.values, call.input->shape(), call.input->dtype());
  results.Require(call.indices, call.input->shape(), DataType::kInt64);
}

}  // namespace infini::ops
