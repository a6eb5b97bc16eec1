#include "eager/ops/checks/elementwise.h"

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "eager/ops/map_operators.h"

namespace infini::ops {
namespace {

constexpr auto kConditions =
    DataTypeSet::Of("bool or uint8", DataType::kBool, DataType::kUInt8);

// Absent operands do not count. The first is present.
Shape BroadcastAll(std::initializer_list<Operand> operands) {
  Shape shape((*operands.begin())->shape());
  for (const Operand* next = operands.begin() + 1; next != operands.end();
       ++next) {
    if (!*next || (*next)->shape() == shape) continue;
    // Pair by pair first, so that an error names the two that clash.
    for (const Operand* earlier = operands.begin(); earlier != next;
         ++earlier) {
      if (*earlier)
        BroadcastShapes((*earlier)->shape(), (*next)->shape(), *earlier, *next);
    }
    shape = BroadcastShapes(shape, (*next)->shape(), *operands.begin(), *next);
  }
  return shape;
}

// A tensor must have `input`'s dtype, and a number must fit `dtype`.
void RequirePartner(const MapInput& partner, const Operand& input,
                    DataType dtype) {
  RequireSameDtype(partner.tensor, input);
  if (!partner.number) return;
  const char* name = partner.tensor.name();
  RequireFits(name, *partner.number, dtype);
  if (dtype == DataType::kBool && Exact(*partner.number) != 0 &&
      Exact(*partner.number) != 1)
    ThrowInvalid(name, " is ", *partner.number, ", which bool cannot hold");
}

// A boolean result may also be written as uint8, or as 1 and 0 in the inputs'
// dtype.
DataType TruthType(const Operand& out, DataType common) {
  const bool as_given =
      out && (out->dtype() == DataType::kUInt8 || out->dtype() == common);
  return as_given ? out->dtype() : DataType::kBool;
}

template <typename Args>
void CheckScaledSum(const Args& args, Functor functor, Results& results) {
  // Any whole alpha will do, since the product wraps around anyway.
  if (!args.alpha.is_integer() && rt::IsInteger(args.input->dtype())) {
    RequireFits("alpha", args.alpha, DataType::kInt64);
  }
  CheckPlainMap({args.input, {args.other, args.other_number}, args.out},
                functor, kNumbers, Gives::kSame, results);
}

}  // namespace

void CheckPlainMap(const PlainMap& args, Functor functor,
                   const DataTypeSet& takes, Gives gives, Results& results) {
  RequireDtype(args.input, takes);
  const DataType common = args.CommonType(gives);
  if (gives != Gives::kLogic) RequirePartner(args.other, args.input, common);
  if (IsIntegerDivision(functor, common) && args.other.number &&
      args.other.number->ToDouble() == 0)
    ThrowInvalid("other is 0: integer division by zero");
  const bool is_truth = gives == Gives::kTruth || gives == Gives::kLogic;
  results.Require(args.out, BroadcastAll({args.input, args.other.tensor}),
                  is_truth ? TruthType(args.out, common) : common);
}

void Check(const AddArgs& args, Results& results) {
  CheckScaledSum(args, Functor::kAdd, results);
}

void Check(const SubArgs& args, Results& results) {
  CheckScaledSum(args, Functor::kSub, results);
}

void Check(const DivArgs& args, Results& results) {
  if (args.rounding_mode && args.rounding_mode != "trunc" &&
      args.rounding_mode != "floor") {
    ThrowInvalid("rounding_mode is '", *args.rounding_mode,
                 "', but must be 'trunc', 'floor' or absent");
  }
  if (!args.rounding_mode && rt::IsInteger(args.input->dtype()) && args.out &&
      rt::IsInteger(args.out->dtype())) {
    ThrowInvalid(
        "out has dtype ", args.out->dtype(),
        ", but integers divide to float32 unless rounding_mode is given");
  }
  CheckPlainMap({args.input, {args.other, args.other_number}, args.out},
                Functor::kDivTrunc, kNumbers,
                args.rounding_mode ? Gives::kSame : Gives::kFloat, results);
}

void Check(const PowArgs& args, Results& results) {
  const auto& number = args.exponent_number;
  if (number && rt::IsInteger(args.input->dtype()) && number->ToDouble() < 0)
    ThrowInvalid("exponent is ", *number,
                 ", but integers have no negative powers");
  CheckPlainMap({args.input, {args.exponent, number}, args.out}, Functor::kPow,
                kNumbers, Gives::kSame, results);
}

void Check(const RoundArgs& args, Results& results) {
  // The power of ten must be finite.
  const int most = args.input->dtype() == DataType::kFloat64 ? 308 : 38;
  if (args.decimals < -most || args.decimals > most)
    ThrowInvalid("decimals is ", args.decimals, ", but must lie between ",
                 -most, " and ", most);
  CheckPlainMap({args.input, {}, args.out}, Functor::kRound,
                args.decimals == 0 ? kNumbers : kFloats, Gives::kSame, results);
}

void Check(const ClampArgs& args, Results& results) {
  const MapInput low{args.min, args.min_number};
  const MapInput high{args.max, args.max_number};
  if (!low && !high) ThrowInvalid("min and max are both absent");
  RequireDtype(args.input, kNumbers);
  const DataType dtype = args.input->dtype();
  RequirePartner(low, args.input, dtype);
  RequirePartner(high, args.input, dtype);
  results.Require(args.out, BroadcastAll({args.input, args.min, args.max}),
                  dtype);
}

void Check(const WhereArgs& args, Results& results) {
  RequireDtype(args.condition, kConditions);
  const DataType dtype = args.input->dtype();
  RequirePartner({args.other, args.other_number}, args.input, dtype);
  results.Require(
      args.out, BroadcastAll({args.input, args.other, args.condition}), dtype);
}

void Check(const MaskedFillArgs& args, Results& results) {
  RequireDtype(args.mask, kConditions);
  const DataType dtype = args.input->dtype();
  if (args.value_number) {
    RequirePartner({args.value, args.value_number}, args.input, dtype);
  } else {
    RequireRank(args.value, 0);
  }
  results.Require(args.out, BroadcastAll({args.input, args.mask}), dtype);
}

void Check(const GeluArgs& args, Results& results) {
  if (args.approximate != "none" && args.approximate != "tanh") {
    ThrowInvalid("approximate is '", args.approximate,
                 "', but must be 'none' or 'tanh'");
  }
  CheckPlainMap({args.input, {}, args.out}, Functor::kGelu, kFloats,
                Gives::kSame, results);
}

void Check(const SiluAndMulArgs& args, Results& results) {
  RequireDtype(args.input, kFloats);
  RequireRank(args.input, 1, kMaxRank);
  Shape shape(args.input->shape());
  if (shape.back() % 2 != 0)
    ThrowInvalid("input has shape ", shape,
                 ", but its last extent must be even");
  shape.back() /= 2;
  results.Require(args.out, shape, args.input->dtype());
}

}  // namespace infini::ops
