// Which functor each operator's attributes choose.
#include "eager/ops/elementwise.h"

#include <cmath>
#include <cstdint>
#include <utility>

#include "eager/core/numbers.h"
#include "eager/ops/map_operators.h"
#include "infini/ops/views.h"

namespace infini::ops {
namespace {

MapInput Number(Scalar value) { return {{}, value}; }

Map MapInto(const Operand& out, Functor functor,
            const std::array<MapInput, kMapInputs>& inputs) {
  return {functor, ComputeType(out->dtype()), out, inputs};
}

template <typename Args>
Map ScaledSum(const Args& args, Functor plain, Functor scaled) {
  const MapInput other{args.other, args.other_number};
  if (args.alpha.ToDouble() == 1)
    return MapInto(args.out, plain, {{{args.input}, other}});
  return MapInto(args.out, scaled, {{{args.input}, other, Number(args.alpha)}});
}

}  // namespace

MapInput MapInput::RoundedTo(DataType dtype) const {
  if (!number || ComputeType(dtype) == dtype) return *this;
  const Element rounded = Element::Of(*number, dtype);
  return Number(dtype == DataType::kFloat16 ? rounded.As<Float16>().ToFloat()
                                            : rounded.As<BFloat16>().ToFloat());
}

LoopNest<1 + kMapInputs> Map::Loops() const {
  LoopNest<1 + kMapInputs>::Tensors tensors{&*out};
  for (std::size_t i = 0; i < kMapInputs; ++i)
    tensors[1 + i] = inputs[i].tensor.operator->();
  return LoopNest<1 + kMapInputs>::InMemoryOrder(tensors);
}

PlainMap::PlainMap(const Call& call)
    : input(call.operand(0)), out(call.operand(call.arguments().size() - 1)) {
  if (call.arguments().size() > 2)
    other = {call.operand(1), call.find<Scalar>(1)};
}

DataType PlainMap::CommonType(Gives gives) const {
  const DataType dtype = input->dtype();
  if (gives == Gives::kFloat && !rt::IsFloat(dtype)) return DataType::kFloat32;
  if (gives == Gives::kLogic && other.tensor && other.tensor->dtype() != dtype)
    return DataType::kBool;
  return dtype;
}

Map PlainMap::With(Functor functor, Gives gives) const {
  const DataType common = CommonType(gives);
  // `x == 0.1` should hold for the float16 nearest to 0.1.
  const MapInput second =
      gives == Gives::kTruth ? other.RoundedTo(common) : other;
  return {functor, ComputeType(common), out, {{{input}, second}}};
}

void VisitMap(const AddArgs& args, const MapVisitor& visit) {
  visit(ScaledSum(args, Functor::kAdd, Functor::kAddScaled));
}

void VisitMap(const SubArgs& args, const MapVisitor& visit) {
  visit(ScaledSum(args, Functor::kSub, Functor::kSubScaled));
}

void VisitMap(const DivArgs& args, const MapVisitor& visit) {
  Functor functor = Functor::kDiv;
  if (args.rounding_mode)
    functor =
        args.rounding_mode == "floor" ? Functor::kDivFloor : Functor::kDivTrunc;
  visit(MapInto(args.out, functor,
                {{{args.input}, {args.other, args.other_number}}}));
}

void VisitMap(const PowArgs& args, const MapVisitor& visit) {
  constexpr std::pair<double, Functor> kCheaper[] = {
      {2, Functor::kSquare},
      {3, Functor::kCube},
      {0.5, Functor::kSqrt},
      {-0.5, Functor::kRsqrt},
      {-1, Functor::kReciprocal}};
  for (const auto& [exponent, functor] : kCheaper) {
    if (args.exponent_number && args.exponent_number->ToDouble() == exponent)
      return visit(MapInto(args.out, functor, {{{args.input}}}));
  }
  visit(MapInto(args.out, Functor::kPow,
                {{{args.input}, {args.exponent, args.exponent_number}}}));
}

void VisitMap(const RoundArgs& args, const MapVisitor& visit) {
  if (args.decimals == 0)
    return visit(MapInto(args.out, Functor::kRound, {{{args.input}}}));
  visit(MapInto(
      args.out,
      args.decimals > 0 ? Functor::kRoundToFraction : Functor::kRoundToMultiple,
      {{{args.input}, Number(std::pow(10.0, std::abs(args.decimals)))}}));
}

void VisitMap(const ClampArgs& args, const MapVisitor& visit) {
  const MapInput low{args.min, args.min_number};
  const MapInput high{args.max, args.max_number};
  if (!high)
    return visit(MapInto(args.out, Functor::kMaximum, {{low, {args.input}}}));
  if (!low)
    return visit(MapInto(args.out, Functor::kMinimum, {{high, {args.input}}}));
  visit(MapInto(args.out, Functor::kClamp, {{{args.input}, low, high}}));
}

void VisitMap(const WhereArgs& args, const MapVisitor& visit) {
  const MapInput other{args.other, args.other_number};
  visit(MapInto(
      args.out, Functor::kWhere,
      {{{args.condition}, {args.input}, other.RoundedTo(args.out->dtype())}}));
}

void VisitMap(const MaskedFillArgs& args, const MapVisitor& visit) {
  const MapInput value{args.value, args.value_number};
  visit(MapInto(
      args.out, Functor::kWhere,
      {{{args.mask}, value.RoundedTo(args.out->dtype()), {args.input}}}));
}

void VisitMap(const GeluArgs& args, const MapVisitor& visit) {
  visit(
      MapInto(args.out,
              args.approximate == "tanh" ? Functor::kGeluTanh : Functor::kGelu,
              {{{args.input}}}));
}

void VisitMap(const SiluAndMulArgs& args, const MapVisitor& visit) {
  const auto half = static_cast<std::int64_t>(args.out->size(-1));
  const Tensor gate = Slice(*args.input, -1, 0, half);
  const Tensor value = Slice(*args.input, -1, half, 2 * half);
  visit(MapInto(args.out, Functor::kSwiglu,
                {{{args.input.As(value)}, {args.input.As(gate)}}}));
}

}  // namespace infini::ops
