// Runs a functor over tensors of any layout and dtype.
#include <cstddef>
#include <optional>

#include "eager/backend.h"
#include "eager/cpu/loop_nest.h"
#include "eager/cpu/runs.h"
#include "eager/operators.h"
#include "infini/ops/views.h"

namespace infini::ops::cpu {
namespace {

struct Map {
  Functor functor;
  const Operand& a;
  const Operand& b;  // Absent if the functor is unary, or takes `b_number`.
  const Operand& out;
  std::optional<Scalar> b_number = std::nullopt;
  std::optional<Scalar> parameter = std::nullopt;
};

// The common case, kept small for the sake of tiny calls: plain arrays.
struct DenseMap {
  MapRoutine routine;
  Element parameter;
  Address out;
  Address a;
  Address b;
  std::size_t element_size;

  void operator()(Frame frame, std::size_t begin, std::size_t end) const {
    const std::size_t offset = begin * element_size;
    routine(frame[out] + offset, frame[a] + offset, frame[b] + offset,
            end - begin, parameter);
  }
};

class StridedMap {
 public:
  StridedMap(const Map& map, const DenseMap& dense, DataType compute)
      : nest_(LoopNest<3>::InMemoryOrder(
            {&*map.out, &*map.a, map.b ? &*map.b : nullptr})),
        dense_(dense),
        out_(map.out->dtype(), nest_.inner().strides[0], compute),
        a_(map.a->dtype(), nest_.inner().strides[1], compute),
        b_(map.b ? map.b->dtype() : compute, nest_.inner().strides[2], compute),
        b_is_tensor_(map.b) {
    if (map.b_number) b_number_ = Element::Of(*map.b_number, compute);
  }

  void operator()(Frame frame, std::size_t begin, std::size_t end) const {
    alignas(kAlignment) std::byte buffers[3][kRunLength * sizeof(Element)];
    if (b_number_)
      b_.Read(b_number_->bytes, 0, std::min(kRunLength, end - begin),
              buffers[2]);
    nest_.ForEachRun(
        begin, end, kRunLength, [&](const auto& offsets, std::size_t count) {
          std::byte* out = frame[dense_.out] + offsets[0];
          std::byte* result = out_.Target(out, 0, buffers[0]);
          const std::byte* a =
              a_.Read(frame[dense_.a] + offsets[1], 0, count, buffers[1]);
          const std::byte* b =
              b_is_tensor_
                  ? b_.Read(frame[dense_.b] + offsets[2], 0, count, buffers[2])
                  : buffers[2];
          dense_.routine(result, a, b, count, dense_.parameter);
          out_.Write(out, 0, count, result);
        });
  }

 private:
  LoopNest<3> nest_;
  DenseMap dense_;
  RunWriter out_;
  RunReader a_;
  RunReader b_;
  bool b_is_tensor_;
  std::optional<Element> b_number_;
};

// In kChunkCost's unit. An exponential is several times an addition.
constexpr std::size_t CostOf(Functor functor) {
  switch (functor) {
    case Functor::kAdd:
    case Functor::kAddScaled:
    case Functor::kSub:
    case Functor::kSubScaled:
    case Functor::kMul:
    case Functor::kRelu:
      return 1;
    default:
      return 4;
  }
}

[[gnu::noinline]] void PrepareStrided(const Map& map, const DenseMap& dense,
                                      DataType compute, Kernel& kernel) {
  AddLoop(kernel, map.out->numel(), CostOf(map.functor),
          StridedMap(map, dense, compute));
}

void PrepareMap(const Map& map, Kernel& kernel) {
  const DataType compute = ComputeType(map.out->dtype());
  const std::size_t count = map.out->numel();
  const Operand& b = map.b ? map.b : map.a;
  const DenseMap dense{
      FindMapRoutine(map.functor, compute),
      map.parameter ? Element::Of(*map.parameter, compute) : Element(),
      map.out.address(),
      map.a.address(),
      b.address(),
      map.out->element_size()};
  const auto is_plain = [&](const Operand& operand) {
    return operand->footprint().dense && operand->numel() == count &&
           operand->dtype() == compute;
  };
  if (map.b_number || !is_plain(map.out) || !is_plain(map.a) || !is_plain(b)) {
    PrepareStrided(map, dense, compute, kernel);
  } else if (count * CostOf(map.functor) > kChunkCost) {
    AddLoop(kernel, count, CostOf(map.functor), dense);
  } else {
    kernel.Add([dense, count](Frame frame) { dense(frame, 0, count); });
  }
}

template <typename Args>
void PrepareScaledSum(const Args& args, Functor plain, Functor scaled,
                      Kernel& kernel) {
  if (args.alpha.ToDouble() == 1) {
    PrepareMap({plain, args.input, args.other, args.out, args.other_number},
               kernel);
  } else {
    PrepareMap({scaled, args.input, args.other, args.out, args.other_number,
                args.alpha},
               kernel);
  }
}

void PrepareDivisorCheck(const Operand& divisor, Kernel& kernel) {
  const auto nest = LoopNest<1>::InMemoryOrder({&*divisor});
  kernel.Add([from = divisor.address(),
              reader = RunReader(divisor->dtype(), nest.inner().strides[0],
                                 DataType::kBool),
              nest](Frame frame) {
    nest.ForEachRun(
        0, nest.size(), kRunLength,
        [&](const auto& offsets, std::size_t count) {
          bool buffer[kRunLength];
          const bool* nonzero =
              reader.Read(frame[from] + offsets[0], 0, count, buffer);
          if (std::find(nonzero, nonzero + count, false) != nonzero + count) {
            Refuse("other holds 0: integer division by zero");
          }
        });
  });
}

}  // namespace

void PrepareMap(Functor functor, const Operand& input, const Operand& out,
                Kernel& kernel) {
  PrepareMap({functor, input, Operand(), out}, kernel);
}

void Prepare(const AddArgs& args, Kernel& kernel) {
  PrepareScaledSum(args, Functor::kAdd, Functor::kAddScaled, kernel);
}

void Prepare(const SubArgs& args, Kernel& kernel) {
  PrepareScaledSum(args, Functor::kSub, Functor::kSubScaled, kernel);
}

void Prepare(const MulArgs& args, Kernel& kernel) {
  PrepareMap(
      {Functor::kMul, args.input, args.other, args.out, args.other_number},
      kernel);
}

void Prepare(const DivArgs& args, Kernel& kernel) {
  Functor functor = Functor::kDiv;
  if (args.rounding_mode)
    functor =
        args.rounding_mode == "floor" ? Functor::kDivFloor : Functor::kDivTrunc;
  if (args.other && rt::IsInteger(args.out->dtype()) && args.out->numel() > 0)
    PrepareDivisorCheck(args.other, kernel);
  PrepareMap({functor, args.input, args.other, args.out, args.other_number},
             kernel);
}

void Prepare(const GeluArgs& args, Kernel& kernel) {
  PrepareMap(args.approximate == "tanh" ? Functor::kGeluTanh : Functor::kGelu,
             args.input, args.out, kernel);
}

void Prepare(const SiluAndMulArgs& args, Kernel& kernel) {
  const auto half = static_cast<std::int64_t>(args.out->size(-1));
  const Tensor gate = Slice(*args.input, -1, 0, half);
  const Tensor value = Slice(*args.input, -1, half, 2 * half);
  PrepareMap(
      {Functor::kSiluMul, args.input.As(gate), args.input.As(value), args.out},
      kernel);
}

}  // namespace infini::ops::cpu
