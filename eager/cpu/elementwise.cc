// Runs a functor over tensors of any layout and dtype.
#include <cstddef>
#include <optional>

#include "eager/cpu/functor_cost.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/runs.h"
#include "eager/cpu/simd/map.h"
#include "eager/map.h"

namespace infini::ops::cpu {
namespace {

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

[[gnu::noinline]] void PrepareStrided(const Map& map, const DenseMap& dense,
                                      DataType compute, Kernel& kernel) {
  AddLoop(kernel, map.out->numel(), CostOf(map.functor),
          StridedMap(map, dense, compute));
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

void PrepareMap(const Map& map, Kernel& kernel) {
  const DataType compute = ComputeType(map.out->dtype());
  if (map.may_divide_by_zero()) PrepareDivisorCheck(map.b, kernel);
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
  } else if (count == 0 || count * CostOf(map.functor) > kChunkCost) {
    AddLoop(kernel, count, CostOf(map.functor), dense);
  } else {
    kernel.AddChunks(
        1, [dense, count](Frame frame, std::size_t) { dense(frame, 0, count); },
        count * CostOf(map.functor));
  }
}

}  // namespace infini::ops::cpu
