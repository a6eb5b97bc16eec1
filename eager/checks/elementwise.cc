#include <cstdint>

#include "eager/checks/common.h"
#include "eager/map_operators.h"

namespace infini::ops {
namespace {

template <typename Args>
void CheckArithmetic(const Args& args, DataType result_dtype,
                     Results& results) {
  RequireDtype(args.input, kNumbers);
  RequireSameDtype(args.other, args.input);
  if (args.other_number) RequireFits("other", *args.other_number, result_dtype);
  if (!args.other || args.other->shape() == args.input->shape()) {
    results.Require(args.out, args.input->shape(), result_dtype);
  } else {
    results.Require(args.out,
                    BroadcastShapes(args.input->shape(), args.other->shape(),
                                    args.input, args.other),
                    result_dtype);
  }
}

template <typename Args>
void CheckScaledSum(const Args& args, Results& results) {
  // Any whole alpha will do, since the product wraps around anyway.
  if (!args.alpha.is_integer() && rt::IsInteger(args.input->dtype())) {
    RequireFits("alpha", args.alpha, DataType::kInt64);
  }
  CheckArithmetic(args, args.input->dtype(), results);
}

}  // namespace

void Check(const AddArgs& args, Results& results) {
  CheckScaledSum(args, results);
}

void Check(const SubArgs& args, Results& results) {
  CheckScaledSum(args, results);
}

void Check(const MulArgs& args, Results& results) {
  CheckArithmetic(args, args.input->dtype(), results);
}

void Check(const DivArgs& args, Results& results) {
  if (args.rounding_mode && args.rounding_mode != "trunc" &&
      args.rounding_mode != "floor") {
    Refuse("rounding_mode is '", *args.rounding_mode,
           "', but must be 'trunc', 'floor' or absent");
  }
  const bool promotes =
      rt::IsInteger(args.input->dtype()) && !args.rounding_mode;
  const DataType dtype = promotes ? DataType::kFloat32 : args.input->dtype();
  if (promotes && args.out && rt::IsInteger(args.out->dtype())) {
    Refuse("out has dtype ", args.out->dtype(),
           ", but integers divide to float32 unless rounding_mode is given");
  }
  if (rt::IsInteger(dtype) && args.other_number &&
      args.other_number->ToDouble() == 0) {
    Refuse("other is 0: integer division by zero");
  }
  CheckArithmetic(args, dtype, results);
}

void Check(const GeluArgs& args, Results& results) {
  if (args.approximate != "none" && args.approximate != "tanh") {
    Refuse("approximate is '", args.approximate,
           "', but must be 'none' or 'tanh'");
  }
  CheckMap(args.input, args.out, kFloats, results);
}

void Check(const SiluAndMulArgs& args, Results& results) {
  RequireDtype(args.input, kFloats);
  RequireRank(args.input, 1, kMaxRank);
  Shape shape(args.input->shape());
  if (shape.back() % 2 != 0)
    Refuse("input has shape ", shape, ", but its last extent must be even");
  shape.back() /= 2;
  results.Require(args.out, shape, args.input->dtype());
}

}  // namespace infini::ops
