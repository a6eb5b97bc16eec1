// Which functor each operator's attributes choose.
#include "eager/map.h"

#include <cstdint>

#include "eager/operators.h"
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

void Prepare(const AddArgs& args, MapPreparer prepare, Kernel& kernel) {
  prepare(ScaledSum(args, Functor::kAdd, Functor::kAddScaled), kernel);
}

void Prepare(const SubArgs& args, MapPreparer prepare, Kernel& kernel) {
  prepare(ScaledSum(args, Functor::kSub, Functor::kSubScaled), kernel);
}

void Prepare(const MulArgs& args, MapPreparer prepare, Kernel& kernel) {
  prepare({Functor::kMul, args.input, args.other, args.out, args.other_number},
          kernel);
}

void Prepare(const DivArgs& args, MapPreparer prepare, Kernel& kernel) {
  Functor functor = Functor::kDiv;
  if (args.rounding_mode)
    functor =
        args.rounding_mode == "floor" ? Functor::kDivFloor : Functor::kDivTrunc;
  prepare({functor, args.input, args.other, args.out, args.other_number},
          kernel);
}

void Prepare(const GeluArgs& args, MapPreparer prepare, Kernel& kernel) {
  prepare({args.approximate == "tanh" ? Functor::kGeluTanh : Functor::kGelu,
           args.input,
           {},
           args.out},
          kernel);
}

void Prepare(const SiluAndMulArgs& args, MapPreparer prepare, Kernel& kernel) {
  const auto half = static_cast<std::int64_t>(args.out->size(-1));
  const Tensor gate = Slice(*args.input, -1, 0, half);
  const Tensor value = Slice(*args.input, -1, half, 2 * half);
  prepare(
      {Functor::kSiluMul, args.input.As(gate), args.input.As(value), args.out},
      kernel);
}

}  // namespace infini::ops
