// Runs a functor over tensors of any layout and dtype.
#include <optional>

#include "eager/gpu/functors.h"
#include "eager/gpu/movement.h"
#include "eager/gpu/pack_loops.h"
#include "eager/map.h"

namespace infini::ops::gpu {
namespace {

template <typename C>
constexpr DataType kDataTypeOf =
    std::is_same_v<C, float>    ? DataType::kFloat32
    : std::is_same_v<C, double> ? DataType::kFloat64
                                : DataType::kInt64;

template <typename F, typename C>
struct MapKernel {
  explicit MapKernel(const Map& map)
      : out(map.out.address()),
        a(map.a.address()),
        b(map.b ? map.b.address() : Address()),
        dtype(map.out->dtype()),
        b_is_tensor(map.b),
        b_number(Element::Of(map.b_number.value_or(0), kDataTypeOf<C>)
                     .template As<C>()),
        parameter(Element::Of(map.parameter.value_or(0), kDataTypeOf<C>)
                      .template As<C>()),
        zero_divisor(map.may_divide_by_zero()
                         ? "div: other holds 0: integer division by zero"
                         : nullptr),
        loops(LoopNest<3>::InMemoryOrder(
            {&*map.out, &*map.a, map.b ? &*map.b : nullptr})) {}

  INFINI_DEVICE void operator()(Frame frame) const {
    const auto place = loops.ThreadsPlace();
    if (!place.exists) return;
    Pack<C> values =
        loops.RunOf(place, 1, frame[a], dtype).template Load<C>(place.begin);
    Pack<C> others;
    if (b_is_tensor) {
      others = loops.RunOf(place, 2, frame[b], dtype)
                   .template Load<C>(place.begin, 1);
    } else {
      INFINI_FOR_PACK(i) others[i] = b_number;
    }
    if constexpr (std::is_integral_v<C>) {
      INFINI_FOR_PACK(i)
      if (zero_divisor != nullptr && others[i] == 0)
        return Report(frame, zero_divisor);
    }
    INFINI_FOR_PACK(i) values[i] = F::Of(values[i], others[i], parameter);
    loops.RunOf(place, 0, frame[out], dtype).Store(place.begin, values);
  }

  Address out;
  Address a;
  Address b;
  DataType dtype;
  bool b_is_tensor;
  C b_number;
  C parameter;
  const char* zero_divisor;
  PackLoops<3> loops;
};

template <typename F, typename C>
concept Supports = requires(C x) {
  F::Of(x, x, x);
};

template <typename F, typename C>
void AddMapAs(const Map& map, Kernel& kernel) {
  if constexpr (Supports<F, C>) {
    const MapKernel<F, C> body(map);
    AddLaunch(kernel, body.loops.geometry(), body);
  }
}

template <typename F>
void AddMap(const Map& map, Kernel& kernel) {
  VisitComputeType(map.out->dtype(), [&](auto zero) {
    AddMapAs<F, decltype(zero)>(map, kernel);
  });
}

}  // namespace

void PrepareMap(const Map& given, Kernel& kernel) {
  if (given.out->numel() == 0) return;
  // The kernels have one dtype, so integers that divide to floats go first.
  Map map = given;
  std::optional<Tensor> copies[2];
  if (map.a->dtype() != map.out->dtype()) {
    map.a = Operand(
        copies[0].emplace(PrepareScratchCopy(map.a, map.out->dtype(), kernel)));
    if (map.b)
      map.b = Operand(copies[1].emplace(
          PrepareScratchCopy(map.b, map.out->dtype(), kernel)));
  }
  switch (map.functor) {
#define INFINI_CASE(name) \
  case Functor::k##name:  \
    return AddMap<functor::name>(map, kernel);
    INFINI_FOR_EACH_FUNCTOR(INFINI_CASE)
#undef INFINI_CASE
  }
}

}  // namespace infini::ops::gpu
