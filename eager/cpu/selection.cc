// where and index_select.
#include "eager/selection.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "eager/cpu/loops.h"
#include "eager/cpu/movement.h"
#include "eager/cpu/runs.h"
#include "eager/grid.h"

namespace infini::ops::cpu {
namespace {

template <typename T>
void PrepareWhere(DataType bits, const WhereArgs& args, Kernel& kernel) {
  const LoopNest<4> nest = LoopsOf(args);
  const auto strides = nest.inner().strides;
  AddLoop(
      kernel, nest.size(), 1,
      [nest, out = args.out.address(), condition = args.condition.address(),
       input = args.input.address(),
       other = args.other ? std::optional(args.other.address()) : std::nullopt,
       number = Element::Of(args.other_number.value_or(0), args.out->dtype())
                    .As<T>(),
       writer = RunWriter(bits, strides[0], bits),
       flags = RunReader(DataType::kUInt8, strides[1], DataType::kUInt8),
       left = RunReader(bits, strides[2], bits),
       right = RunReader(bits, strides[3], bits)](
          Frame frame, std::size_t begin, std::size_t end) {
        T buffers[3][kRunLength];
        std::uint8_t flag_buffer[kRunLength];
        if (!other)
          std::fill_n(buffers[2], std::min(kRunLength, end - begin), number);
        nest.ForEachRun(
            begin, end, kRunLength,
            [&](const auto& offsets, std::size_t count) {
              const std::uint8_t* chosen = flags.Read(
                  frame[condition] + offsets[1], 0, count, flag_buffer);
              const T* a =
                  left.Read(frame[input] + offsets[2], 0, count, buffers[1]);
              const T* b = other ? right.Read(frame[*other] + offsets[3], 0,
                                              count, buffers[2])
                                 : buffers[2];
              for (std::size_t i = 0; i < count; ++i) {
                // Both are loaded, so that the loop needs no branch.
                const T if_true = a[i];
                const T if_false = b[i];
                buffers[0][i] = chosen[i] != 0 ? if_true : if_false;
              }
              writer.Write(frame[out] + offsets[0], 0, count, buffers[0]);
            });
      });
}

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

void Prepare(const WhereArgs& args, Kernel& kernel) {
  VisitBits(*args.out, [&]<typename T>(T, DataType bits) {
    PrepareWhere<T>(bits, args, kernel);
  });
}

void Prepare(const IndexSelectArgs& args, Kernel& kernel) {
  const IndexSelectLoops loops(args);
  PrepareIndexCheck(args.index, loops.slices, kernel);
  VisitBits(*args.out, [&]<typename T>(T, DataType bits) {
    PrepareGather<T>(bits, args, loops, kernel);
  });
}

}  // namespace infini::ops::cpu
