// index_select.
#include "eager/selection.h"

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "eager/cpu/loops.h"
#include "eager/cpu/movement.h"
#include "eager/cpu/runs.h"
#include "eager/grid.h"

namespace infini::ops::cpu {
namespace {

template <typename T>
void PrepareGather(DataType bits, const IndexSelectArgs& args,
                   const IndexSelectLoops& loops, Kernel& kernel) {
  AddLoop(kernel, loops.nest.size(), 1,
          [loops, out = args.out.address(), input = args.input.address(),
           index = args.index.address(), index_dtype = args.index->dtype(),
           copy = FindConvertRoutine(bits, bits)](
              Frame frame, std::size_t begin, std::size_t end) {
            const auto strides = loops.nest.inner().strides;
            loops.nest.ForEachRun(
                begin, end, end, [&](const auto& offsets, std::size_t count) {
                  std::byte* to = frame[out] + offsets[0];
                  const std::byte* from = frame[input] + offsets[1];
                  const std::byte* slice = frame[index] + offsets[2];
                  const auto source = [&] {
                    return from +
                           LoadIndex(slice, index_dtype) * loops.slice_stride;
                  };
                  if (strides[2] == 0)
                    return copy(to, strides[0], source(), strides[1], count);
                  for (; count > 0; --count, to += strides[0],
                                    from += strides[1], slice += strides[2])
                    std::memcpy(to, source(), sizeof(T));
                });
          });
}

}  // namespace

void Prepare(const IndexSelectArgs& args, Kernel& kernel) {
  const IndexSelectLoops loops(args);
  PrepareIndexCheck(args.index, loops.slices, kernel);
  VisitBits(*args.out, [&]<typename T>(T, DataType bits) {
    PrepareGather<T>(bits, args, loops, kernel);
  });
}

}  // namespace infini::ops::cpu
