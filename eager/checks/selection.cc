// The comparisons, where and index_select.
#include <cstddef>

#include "eager/checks/common.h"
#include "eager/comparison.h"
#include "eager/operators.h"

namespace infini::ops {
namespace {

constexpr auto kConditions =
    DataTypeSet::Of("bool or uint8", DataType::kBool, DataType::kUInt8);

// Checks `other` against `input`, and returns the shape that they broadcast to.
template <typename Args>
Shape CheckPair(const Args& args) {
  if (args.other) {
    RequireSameDtype(args.other, args.input);
    return BroadcastShapes(args.input->shape(), args.other->shape(), args.input,
                           args.other);
  }
  const Scalar& number = *args.other_number;
  RequireFits("other", number, args.input->dtype());
  if (args.input->dtype() == DataType::kBool && Exact(number) != 0 &&
      Exact(number) != 1)
    Refuse("other is ", number, ", which bool cannot hold");
  return Shape(args.input->shape());
}

void CheckComparison(const Comparison& comparison, Results& results) {
  results.Require(comparison.out, CheckPair(comparison), DataType::kBool);
}

}  // namespace

void Check(const EqArgs& args, Results& results) {
  CheckComparison(Comparison(args), results);
}

void Check(const NeArgs& args, Results& results) {
  CheckComparison(Comparison(args), results);
}

void Check(const LtArgs& args, Results& results) {
  CheckComparison(Comparison(args), results);
}

void Check(const LeArgs& args, Results& results) {
  CheckComparison(Comparison(args), results);
}

void Check(const GtArgs& args, Results& results) {
  CheckComparison(Comparison(args), results);
}

void Check(const GeArgs& args, Results& results) {
  CheckComparison(Comparison(args), results);
}

void Check(const WhereArgs& args, Results& results) {
  RequireDtype(args.condition, kConditions);
  const Shape pair = CheckPair(args);
  const ShapeView condition = args.condition->shape();
  // Pair by pair first, so that a refusal names the two that clash.
  for (const Operand& choice : {args.input, args.other}) {
    if (choice)
      BroadcastShapes(choice->shape(), condition, choice, args.condition);
  }
  results.Require(args.out,
                  BroadcastShapes(pair, condition, args.input, args.condition),
                  args.input->dtype());
}

void Check(const IndexSelectArgs& args, Results& results) {
  RequireRank(args.input, 1, kMaxRank);
  RequireDtype(args.index, kIndices);
  RequireRank(args.index, 0, 1);
  Shape shape(args.input->shape());
  shape[ResolveAxis(args.dim, shape.size())] = args.index->numel();
  results.Require(args.out, shape, args.input->dtype());
}

}  // namespace infini::ops
