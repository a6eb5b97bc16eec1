// Which functor each operator's attributes choose.
#include "eager/map.h"

#include <cstdint>

#include "eager/map_operators.h"
#include "infini/ops/views.h"

namespace infini::ops {
namespace {

template <typename Args>
Map ScaledSum(const Args& args, Functor plain, Functor scaled) {
  if (args.alpha.ToDouble() == 1)
    return {plain, args.input, args.other, args.out, args.other_number};
  return {scaled,   args.input,        args.other,
          args.out, args.other_number, args.alpha};
}

}  // namespace

void VisitMap(const AddArgs& args, const MapVisitor& visit) {
  visit(ScaledSum(args, Functor::kAdd, Functor::kAddScaled));
}

void VisitMap(const SubArgs& args, const MapVisitor& visit) {
  visit(ScaledSum(args, Functor::kSub, Functor::kSubScaled));
}

void VisitMap(const MulArgs& args, const MapVisitor& visit) {
  visit({Functor::kMul, args.input, args.other, args.out, args.other_number});
}

void VisitMap(const DivArgs& args, const MapVisitor& visit) {
  Functor functor = Functor::kDiv;
  if (args.rounding_mode)
    functor =
        args.rounding_mode == "floor" ? Functor::kDivFloor : Functor::kDivTrunc;
  visit({functor, args.input, args.other, args.out, args.other_number});
}

void VisitMap(const GeluArgs& args, const MapVisitor& visit) {
  visit({args.approximate == "tanh" ? Functor::kGeluTanh : Functor::kGelu,
         args.input,
         {},
         args.out});
}

void VisitMap(const SiluAndMulArgs& args, const MapVisitor& visit) {
  const auto half = static_cast<std::int64_t>(args.out->size(-1));
  const Tensor gate = Slice(*args.input, -1, 0, half);
  const Tensor value = Slice(*args.input, -1, half, 2 * half);
  visit(
      {Functor::kSiluMul, args.input.As(gate), args.input.As(value), args.out});
}

}  // namespace infini::ops
