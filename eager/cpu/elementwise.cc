// Runs a functor over tensors of any layout and dtype.
#include <array>
#include <cstddef>
#include <optional>

#include "eager/cpu/functor_cost.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/runs.h"
#include "eager/cpu/simd/elementwise.h"
#include "eager/ops/elementwise.h"

namespace infini::ops::cpu {
namespace {

// The common case, kept small for the sake of tiny calls: plain arrays.
struct DenseMap {
  MapRoutine routine;
  Address out;
  std::array<Address, kMapInputs> inputs;
  std::size_t element_size;

  void operator()(Frame frame, std::size_t begin, std::size_t end) const {
    const auto at = [&](Address array) {
      return frame[array] + begin * element_size;
    };
    routine(at(out), at(inputs[0]), at(inputs[1]), at(inputs[2]), end - begin);
  }
};

class StridedMap {
 public:
  StridedMap(const Map& map, const DenseMap& dense)
      : nest_(map.Loops()),
        dense_(dense),
        out_(map.out->dtype(), nest_.inner().strides[0], map.compute),
        inputs_{InputOf(map, 0), InputOf(map, 1), InputOf(map, 2)} {}

  void operator()(Frame frame, std::size_t begin, std::size_t end) const {
    alignas(kAlignment)
        std::byte buffers[1 + kMapInputs][kRunLength * sizeof(Element)];
    const std::byte* runs[kMapInputs] = {};
    for (std::size_t i = 0; i < kMapInputs; ++i) {
      if (const auto& number = inputs_[i].number)
        runs[i] = inputs_[i].reader.Read(number->bytes, 0,
                                         std::min(kRunLength, end - begin),
                                         buffers[1 + i]);
    }
    nest_.ForEachRun(begin, end, kRunLength,
                     [&](const auto& offsets, std::size_t count) {
                       for (std::size_t i = 0; i < kMapInputs; ++i) {
                         if (inputs_[i].is_tensor)
                           runs[i] = inputs_[i].reader.Read(
                               frame[dense_.inputs[i]] + offsets[1 + i], 0,
                               count, buffers[1 + i]);
                       }
                       std::byte* out = frame[dense_.out] + offsets[0];
                       std::byte* result = out_.Target(out, 0, buffers[0]);
                       dense_.routine(result, runs[0], runs[1], runs[2], count);
                       out_.Write(out, 0, count, result);
                     });
  }

 private:
  struct Input {
    RunReader reader;
    bool is_tensor;
    std::optional<Element> number;
  };

  Input InputOf(const Map& map, std::size_t i) const {
    const auto& [tensor, number] = map.inputs[i];
    return {{tensor ? tensor->dtype() : map.compute,
             nest_.inner().strides[1 + i], map.compute},
            static_cast<bool>(tensor),
            number ? std::optional(Element::Of(*number, map.compute))
                   : std::nullopt};
  }

  LoopNest<1 + kMapInputs> nest_;
  DenseMap dense_;
  RunWriter out_;
  std::array<Input, kMapInputs> inputs_;
};

[[gnu::noinline]] void PrepareStrided(const Map& map, const DenseMap& dense,
                                      Kernel& kernel) {
  AddLoop(kernel, map.out->numel(), CostOf(map.functor),
          StridedMap(map, dense));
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
            ThrowInvalid("other holds 0: integer division by zero");
          }
        });
  });
}

}  // namespace

void PrepareMap(const Map& map, Kernel& kernel) {
  if (map.may_divide_by_zero())
    PrepareDivisorCheck(map.inputs[1].tensor, kernel);
  const std::size_t count = map.out->numel();
  const auto is_plain = [&](const Operand& operand) {
    return operand->footprint().dense && operand->numel() == count &&
           operand->dtype() == map.compute;
  };
  DenseMap dense{FindMapRoutine(map.functor, map.compute),
                 map.out.address(),
                 {},
                 map.out->element_size()};
  bool all_plain = is_plain(map.out);
  for (std::size_t i = 0; i < kMapInputs; ++i) {
    const auto& [tensor, number] = map.inputs[i];
    dense.inputs[i] = (tensor ? tensor : map.out).address();
    all_plain &= tensor ? is_plain(tensor) : !number;
  }
  if (!all_plain) {
    PrepareStrided(map, dense, kernel);
  } else if (count == 0 || count * CostOf(map.functor) > kChunkCost) {
    AddLoop(kernel, count, CostOf(map.functor), dense);
  } else {
    kernel.AddChunks(
        1, [dense, count](Frame frame, std::size_t) { dense(frame, 0, count); },
        count * CostOf(map.functor));
  }
}

}  // namespace infini::ops::cpu
