#include "eager/ops/scatter.h"

#include <string_view>

#include "eager/core/overlap.h"
#include "eager/core/throw.h"
#include "eager/ops/strided.h"
#include "infini/ops/views.h"

namespace infini::ops {
namespace {

ScatterProblem::Kind KindNamed(std::string_view reduce) {
  if (reduce == "sum") return ScatterProblem::kSum;
  if (reduce == "prod") return ScatterProblem::kProduct;
  if (reduce == "amax") return ScatterProblem::kMax;
  if (reduce == "amin") return ScatterProblem::kMin;
  ThrowInvalid("reduce is '", reduce,
               "', but must be 'sum', 'prod', 'amax' or 'amin'");
}

}  // namespace

ScatterProblem::ScatterProblem(const ScatterArgs& args)
    : ScatterProblem("scatter: index", kReplace, args, args.src) {
  value = args.src_number.value_or(0);
}

ScatterProblem::ScatterProblem(const ScatterAddArgs& args)
    : ScatterProblem("scatter_add: index", kSum, args, args.src) {}

ScatterProblem::ScatterProblem(const ScatterReduceArgs& args)
    : ScatterProblem("scatter_reduce: index", KindNamed(args.reduce), args,
                     args.src) {
  include_self = args.include_self;
}

ScatterProblem::ScatterProblem(const IndexCopyArgs& args)
    : ScatterProblem("index_copy: index", kReplace, args, args.source) {
  by_slices = true;
}

ScatterProblem::ScatterProblem(const IndexAddArgs& args)
    : ScatterProblem("index_add: index", kSum, args, args.source) {
  by_slices = true;
  alpha = args.alpha;
}

bool ScatterProblem::IsInPlace() const {
  return !Kernel::IsScratch(*input) && IsSameView(*input, *out);
}

Tensor ScatterProblem::Targets() const {
  if (!by_slices) return index->ndim() > 0 ? *index : Unsqueeze(*index, 0);
  Dims shape(src->ndim(), 1);
  shape[ResolveAxis(dim, shape.size())] = Signed(index->numel());
  return BroadcastTo(Reshape(*index, shape), Shape(src->shape()));
}

}  // namespace infini::ops
