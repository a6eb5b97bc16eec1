#include "eager/ops/gather.h"

#include <cstddef>
#include <cstring>

#include "eager/core/accessor.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/movement.h"
#include "eager/cpu/simd/routines.h"

namespace infini::ops::cpu {
namespace {

// Moves elements as the unsigned integers T, of dtype `bits`.
template <typename T>
struct GatherStep {
  void operator()(Frame frame, std::size_t begin, std::size_t end) const {
    const auto strides = loops.nest.inner().strides;
    loops.nest.ForEachRun(
        begin, end, end, [&](const auto& offsets, std::size_t count) {
          std::byte* to = frame[out] + offsets[0];
          const std::byte* from = frame[input] + offsets[1];
          const std::byte* slice = frame[index] + offsets[2];
          const auto source = [&] {
            return from + LoadIndex(slice, index_dtype) * loops.slice_stride;
          };
          if (strides[2] == 0)
            return copy(to, strides[0], source(), strides[1], count);
          for (; count > 0; --count, to += strides[0], from += strides[1],
                            slice += strides[2])
            std::memcpy(to, source(), sizeof(T));
        });
  }

  GatherLoops loops;
  Address out;
  Address input;
  Address index;
  DataType index_dtype;
  ConvertRoutine copy;
};

template <typename Args>
void PrepareGather(const Args& args, Kernel& kernel) {
  const GatherLoops loops(args);
  PrepareIndexCheck(args.index, loops.slices, kernel);
  VisitBits(*args.out, [&]<typename T>(T, DataType bits) {
    AddLoop(kernel, loops.nest.size(), 1,
            GatherStep<T>{loops, args.out.address(), args.input.address(),
                          args.index.address(), args.index->dtype(),
                          FindConvertRoutine(bits, bits)});
  });
}

}  // namespace

void Prepare(const GatherArgs& args, Kernel& kernel) {
  PrepareGather(args, kernel);
}

void Prepare(const IndexSelectArgs& args, Kernel& kernel) {
  PrepareGather(args, kernel);
}

}  // namespace infini::ops::cpu
