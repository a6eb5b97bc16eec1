#ifndef EAGER_CPU_ROWS_H_
#define EAGER_CPU_ROWS_H_

#include <cstddef>

#include "eager/cpu/loops.h"
#include "eager/cpu/runs.h"

namespace infini::ops::cpu {

// The rows along one axis of an input, and of a result of the same shape.
struct RowPairs {
  RowPairs(const Operand& input, const Operand& out, std::size_t axis)
      : width(input->shape()[axis]),
        from(input.address()),
        to(out.address()),
        reader(input->dtype(),
               ByteStride(*input, static_cast<std::ptrdiff_t>(axis))),
        writer(out->dtype(),
               ByteStride(*out, static_cast<std::ptrdiff_t>(axis))),
        routines(&FindRowRoutines()),
        nest(LoopNest<2>::Over(input->shape(), {&*input, &*out}, axis)) {}

  // Calls `visit(values, begin, count)` on the pieces of an input row.
  template <typename Visitor>
  void Scan(const std::byte* row, const Visitor& visit) const {
    alignas(kAlignment) float buffer[kRunLength];
    ForEachPiece(width, [&](std::size_t begin, std::size_t count) {
      visit(reader.Read(row, begin, count, buffer), begin, count);
    });
  }

  // Has `compute(result, values, begin, count)` fill the pieces of a result.
  template <typename Compute>
  void Transform(const std::byte* row, std::byte* out_row,
                 const Compute& compute) const {
    alignas(kAlignment) float buffer[kRunLength];
    Scan(row, [&](const float* values, std::size_t begin, std::size_t count) {
      float* result = writer.Target(out_row, begin, buffer);
      compute(result, values, begin, count);
      writer.Write(out_row, begin, count, result);
    });
  }

  std::size_t width;
  Address from;
  Address to;
  RunReader reader;
  RunWriter writer;
  const RowRoutines* routines;
  LoopNest<2> nest;
};

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_ROWS_H_
