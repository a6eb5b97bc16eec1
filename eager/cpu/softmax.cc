#include <cmath>
#include <cstddef>
#include <limits>

#include "eager/cpu/rows.h"
#include "eager/operators.h"
#include "infini/ops/views.h"

namespace infini::ops::cpu {
namespace {

void SoftmaxRow(const RowPairs& rows, const std::byte* row,
                std::byte* out_row) {
  const RowRoutines& routines = *rows.routines;
  float max = -std::numeric_limits<float>::infinity();
  rows.Scan(row, [&](const float* values, std::size_t, std::size_t count) {
    max = std::max(max, routines.max(values, count));
  });

  // The exponentials wait in the result, or in the buffer if the row fits it.
  alignas(kAlignment) float buffer[kRunLength];
  const bool kept = rows.writer.direct() || rows.width <= kRunLength;
  double sum = 0;
  rows.Scan(row,
            [&](const float* values, std::size_t begin, std::size_t count) {
              sum += routines.exp(rows.writer.Target(out_row, begin, buffer),
                                  values, count, max);
            });

  const auto scale = static_cast<float>(1 / sum);
  ForEachPiece(rows.width, [&](std::size_t begin, std::size_t count) {
    float* result = rows.writer.Target(out_row, begin, buffer);
    if (!kept)
      routines.exp(result, rows.reader.Read(row, begin, count, buffer), count,
                   max);
    routines.affine(result, result, count, 0, scale, nullptr, nullptr);
    rows.writer.Write(out_row, begin, count, result);
  });
}

}  // namespace

void Prepare(const SoftmaxArgs& args, Kernel& kernel) {
  if (args.out->numel() == 0) return;
  const bool is_scalar = args.input->ndim() == 0;
  const Tensor input = is_scalar ? Unsqueeze(*args.input, 0) : *args.input;
  const Tensor out = is_scalar ? Unsqueeze(*args.out, 0) : *args.out;
  const RowPairs rows(args.input.As(input), args.out.As(out),
                      ResolveAxis(args.dim, input.ndim()));
  AddForEach(kernel, rows.nest.size(), 6 * rows.width,
             [rows](Frame frame, std::size_t index) {
               const auto offsets = rows.nest.OffsetsOf(index);
               SoftmaxRow(rows, frame[rows.from] + offsets[0],
                          frame[rows.to] + offsets[1]);
             });
}

}  // namespace infini::ops::cpu
