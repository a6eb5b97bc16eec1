#include <algorithm>
#include <cmath>
#include <cstddef>

#include "eager/core/accessor.h"
#include "eager/cpu/loops.h"
#include "eager/cpu/matmul/packed_matrix.h"
#include "eager/cpu/matmul/quantized_matrix.h"
#include "eager/cpu/movement.h"
#include "eager/cpu/runs.h"
#include "eager/ops/operators.h"
#include "infini/ops/views.h"

namespace infini::ops::cpu {
namespace {

// Pairs each row of the result with the row of the table that it selects.
class Selection {
 public:
  explicit Selection(const EmbeddingArgs& args)
      : indices_(args.input.address()),
        index_dtype_(args.input->dtype()),
        out_(args.out.address()) {
    const Tensor indices = Unsqueeze(*args.input, -1);
    nest_ = LoopNest<2>::Over(args.out->shape(), {&indices, &*args.out},
                              args.input->ndim());
  }

  std::size_t size() const { return nest_.size(); }
  std::byte* OutRow(Frame frame, std::size_t i) const {
    return frame[out_] + nest_.OffsetsOf(i)[1];
  }
  std::size_t Index(Frame frame, std::size_t i) const {
    return LoadIndex(frame[indices_] + nest_.OffsetsOf(i)[0], index_dtype_);
  }

 private:
  Address indices_;
  DataType index_dtype_;
  Address out_;
  LoopNest<2> nest_;
};

// Rescales the gathered rows, so that one selected twice is not scaled twice.
void PrepareMaxNorm(const EmbeddingArgs& args, const Selection& selection,
                    const Matrix& table, Kernel& kernel) {
  const std::size_t width = args.out->size(-1);
  const DataType dtype = args.out->dtype();
  const std::ptrdiff_t stride = ByteStride(*args.out, -1);
  kernel.Add([=, limit = *args.max_norm, power = args.norm_type,
              table_stride = ByteStride(*args.weight, 1),
              reader = RunReader(dtype, stride, DataType::kFloat64),
              writer = RunWriter(dtype, stride, DataType::kFloat64),
              copy = FindConvertRoutine(dtype, dtype)](Frame frame) {
    double buffer[kRunLength];
    for (std::size_t i = 0; i < selection.size(); ++i) {
      std::byte* row = selection.OutRow(frame, i);
      double norm = 0;
      ForEachPiece(width, [&](std::size_t begin, std::size_t count) {
        for (double x :
             Span<double>(reader.Read(row, begin, count, buffer), count)) {
          norm = std::isinf(power) ? std::max(norm, std::abs(x))
                                   : norm + std::pow(std::abs(x), power);
        }
      });
      if (!std::isinf(power)) norm = std::pow(norm, 1 / power);
      if (!(norm > limit)) continue;
      const double scale = limit / (norm + 1e-7);  // PyTorch's guard.
      ForEachPiece(width, [&](std::size_t begin, std::size_t count) {
        const double* values = reader.Read(row, begin, count, buffer);
        for (std::size_t j = 0; j < count; ++j) buffer[j] = values[j] * scale;
        writer.Write(row, begin, count, buffer);
      });
      copy(frame[table.At(selection.Index(frame, i), 0)], table_stride, row,
           stride, width);
    }
  });
}

void PrepareQuantized(const EmbeddingArgs& args, const Selection& selection,
                      Kernel& kernel) {
  const std::size_t width = args.out->size(-1);
  AddForEach(kernel, selection.size(), 4 * width,
             [=, from = args.weight.address(), writer = RunWriter(args.out),
              table = QuantizedMatrix(PackingOf(*args.weight))](Frame frame,
                                                                std::size_t i) {
               std::byte* row = selection.OutRow(frame, i);
               alignas(kAlignment) float buffer[kRunLength];
               ForEachPiece(width, [&](std::size_t begin, std::size_t count) {
                 float* values = writer.Target(row, begin, buffer);
                 table.Dequantize(frame[from], selection.Index(frame, i), begin,
                                  count, values);
                 writer.Write(row, begin, count, values);
               });
             });
}

}  // namespace

void Prepare(const EmbeddingArgs& args, Kernel& kernel) {
  PrepareIndexCheck(args.input, args.weight->size(0), kernel);
  if (args.out->numel() == 0) return;
  const Selection selection(args);
  if (HasBlocks(*args.weight)) return PrepareQuantized(args, selection, kernel);
  const Matrix table = PrepareRowSource(args.weight, kernel);
  const std::size_t width = args.out->size(-1);
  AddForEach(
      kernel, selection.size(), width,
      [=, from_stride = table.columns.stride,
       to_stride = ByteStride(*args.out, -1),
       convert = FindConvertRoutine(args.out->dtype(), args.weight->dtype())](
          Frame frame, std::size_t i) {
        convert(selection.OutRow(frame, i), to_stride,
                frame[table.At(selection.Index(frame, i), 0)], from_stride,
                width);
      });
  if (args.max_norm) PrepareMaxNorm(args, selection, table, kernel);
}

}  // namespace infini::ops::cpu
