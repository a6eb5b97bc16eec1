#include "eager/summation.h"

#include <algorithm>
#include <cstddef>

#include "eager/checks/common.h"
#include "eager/operators.h"

namespace infini::ops {
namespace {

template <typename Args>
void CheckSum(const Args& args, DataType dtype, const DataTypeSet& allowed,
              Results& results) {
  if (!allowed.Has(dtype))
    RefuseUnsupported("dtype is ", dtype, ", but must be ",
                      allowed.description);
  const AxisSet summed = SummedAxes(args.dim, args.input->ndim());
  Shape shape;
  for (std::size_t axis = 0; axis < args.input->ndim(); ++axis) {
    if (!summed[axis]) {
      shape.push_back(args.input->shape()[axis]);
    } else if (args.keepdim) {
      shape.push_back(1);
    }
  }
  results.Require(args.out, shape, dtype);
}

}  // namespace

AxisSet SummedAxes(const std::optional<Span<std::int64_t>>& dim,
                   std::size_t rank) {
  AxisSet summed;
  if (!dim || dim->empty()) return summed.set();
  for (const std::int64_t given : *dim) {
    // As in PyTorch, a tensor of rank 0 has one axis to reduce.
    const std::size_t axis = ResolveAxis(given, std::max<std::size_t>(rank, 1));
    if (summed[axis]) Refuse("dim is ", *dim, ", which names an axis twice");
    summed.set(axis);
  }
  return summed;
}

void Check(const SumArgs& args, Results& results) {
  const DataType own = args.input->dtype();
  CheckSum(args, args.dtype.value_or(rt::IsFloat(own) ? own : DataType::kInt64),
           kNumbers, results);
}

void Check(const MeanArgs& args, Results& results) {
  if (!args.dtype) RequireDtype(args.input, kFloats);
  CheckSum(args, args.dtype.value_or(args.input->dtype()), kFloats, results);
}

}  // namespace infini::ops
