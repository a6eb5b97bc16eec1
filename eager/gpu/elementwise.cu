// Runs a functor over tensors of any layout and dtype.
#include <cstdint>
#include <optional>

#include "eager/gpu/movement.h"
#include "eager/gpu/pack_loops.h"
#include "eager/ops/elementwise.h"
#include "eager/ops/functors/all.h"

namespace infini::ops::gpu {
namespace {

template <typename C>
constexpr DataType kDataTypeOf =
    std::is_same_v<C, float>    ? DataType::kFloat32
    : std::is_same_v<C, double> ? DataType::kFloat64
                                : DataType::kInt64;

// Conditions and boolean results, which a kernel of any compute type reads and
// writes.
constexpr bool IsByte(DataType dtype) {
  return dtype == DataType::kBool || dtype == DataType::kUInt8;
}

// All functors share one kernel for each compute type. Most also share this
// function, since a copy of each for each element of a pack takes minutes to
// compile.
template <typename C>
INFINI_DEVICE_OUTLINED C ApplyAny(Functor which, C a, C b, C c) {
  switch (which) {
#define INFINI_CASE(name)                                  \
  case Functor::k##name:                                   \
    if constexpr (functor::kArity < functor::name, C >> 0) \
      return functor::Apply<functor::name>(a, b, c);       \
    break;
    INFINI_FOR_EACH_FUNCTOR(INFINI_CASE)  // NOLINT(bugprone-branch-clone)
#undef INFINI_CASE
  }
  return a;
}

template <typename C>
class MapKernel {
 public:
  explicit MapKernel(const Map& map)
      : functor_(map.functor),
        computes_bool_(map.compute == DataType::kBool),
        checks_divisor_(map.may_divide_by_zero()),
        out_(map.out.address()),
        out_dtype_(map.out->dtype()),
        loops_(map.Loops()) {
    for (std::size_t i = 0; i < kMapInputs; ++i) {
      const auto& [tensor, number] = map.inputs[i];
      inputs_[i] = {
          static_cast<bool>(tensor), tensor ? tensor.address() : Address(),
          tensor ? tensor->dtype() : map.compute,
          Element::Of(number.value_or(0), kDataTypeOf<C>).template As<C>()};
    }
  }

  Geometry geometry() const { return loops_.geometry(); }

  INFINI_DEVICE void operator()(Frame frame) const {
    const Place place = loops_.ThreadsPlace();
    if (!place.exists) return;
    Pack<C> a = Load(frame, place, 0);
    const Pack<C> b = Load(frame, place, 1);
    const Pack<C> c = Load(frame, place, 2);
    if constexpr (std::is_integral_v<C>) {
      INFINI_FOR_PACK(i)
      if (checks_divisor_ && b[i] == 0) return Report(frame, zero_divisor_);
    }
    const bool is_done = Try<functor::Add>(Functor::kAdd, a, b) ||
                         Try<functor::Mul>(Functor::kMul, a, b) ||
                         Try<functor::Sub>(Functor::kSub, a, b) ||
                         Try<functor::Relu>(Functor::kRelu, a, b) ||
                         Try<functor::Silu>(Functor::kSilu, a, b) ||
                         Try<functor::Swiglu>(Functor::kSwiglu, a, b);
    if (!is_done) {
      INFINI_FOR_PACK(i) a[i] = ApplyAny(functor_, a[i], b[i], c[i]);
    }
    const Run out = loops_.RunOf(place, 0, frame[out_], out_dtype_);
    if (IsByte(out_dtype_)) {
      out.As(std::uint8_t{}).Store(place.begin, a);
    } else {
      out.Store(place.begin, a);
    }
  }

 private:
  using Place = PackLoops<1 + kMapInputs>::Place;

  struct Input {
    bool is_tensor;
    Address address;
    DataType dtype;
    C number;
  };

  INFINI_DEVICE Pack<C> Load(Frame frame, const Place& place,
                             std::size_t which) const {
    const Input& input = inputs_[which];
    Pack<C> pack;
    if (!input.is_tensor) {
      INFINI_FOR_PACK(i) pack[i] = input.number;
      return pack;
    }
    const Run run =
        loops_.RunOf(place, 1 + which, frame[input.address], input.dtype);
    // The padding is 1, since it may be a divisor.
    if (!IsByte(input.dtype)) return run.Load<C>(place.begin, 1);
    pack = run.As(std::uint8_t{}).Load<C>(place.begin, 1);
    if (computes_bool_ || input.dtype == DataType::kBool) {
      INFINI_FOR_PACK(i) pack[i] = pack[i] != 0;
    }
    return pack;
  }

  // The commonest functors are inlined.
  template <typename F>
  INFINI_DEVICE bool Try(Functor which, Pack<C>& a, const Pack<C>& b) const {
    if constexpr (functor::kArity < F, C >> 0) {
      if (functor_ != which) return false;
      INFINI_FOR_PACK(i) a[i] = functor::Apply<F>(a[i], b[i], b[i]);
    }
    return functor_ == which;
  }

  Functor functor_;
  bool computes_bool_;
  bool checks_divisor_;
  const char* zero_divisor_ =
      functor_ == Functor::kFmod
          ? "fmod: other holds 0: integer division by zero"
      : functor_ == Functor::kRemainder
          ? "remainder: other holds 0: integer division by zero"
          : "div: other holds 0: integer division by zero";
  Address out_;
  DataType out_dtype_;
  Input inputs_[kMapInputs];
  PackLoops<1 + kMapInputs> loops_;
};

}  // namespace

void PrepareMap(const Map& given, Kernel& kernel) {
  if (given.out->numel() == 0) return;
  Map map = given;
  std::optional<Tensor> copies[kMapInputs];
  for (std::size_t i = 0; i < kMapInputs; ++i) {
    Operand& input = map.inputs[i].tensor;
    // A kernel reads only the dtypes that its compute type stands for.
    if (input && ComputeType(input->dtype()) != map.compute &&
        !IsByte(input->dtype()))
      input = Operand(
          copies[i].emplace(PrepareScratchCopy(input, map.compute, kernel)));
  }
  VisitComputeType(map.compute, [&](auto zero) {
    const MapKernel<decltype(zero)> body(map);
    AddLaunch(kernel, body.geometry(), body);
  });
}

}  // namespace infini::ops::gpu
