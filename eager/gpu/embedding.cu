#include <algorithm>
#include <cmath>
#include <cstdint>

#include "eager/core/accessor.h"
#include "eager/core/loop_nest.h"
#include "eager/gpu/move_pack.h"
#include "eager/gpu/quantized_matrix.h"
#include "eager/gpu/reduce.h"
#include "eager/ops/operators.h"
#include "infini/ops/views.h"

namespace infini::ops::gpu {
namespace {

// A block for each index.
struct Lookup {
  // Calls `visit(index, result)`, unless this block's index is bad.
  template <typename Visitor>
  INFINI_DEVICE void WithRow(Frame frame, const Visitor& visit) const {
    const auto offsets = rows.OffsetsOf(BlockIndex());
    const std::int64_t index =
        LoadIndex(frame[indices] + offsets[0], index_dtype);
    if (!limit.Admits(frame, index)) return;
    visit(index, Run{frame[out] + offsets[1], out_stride, width, out_dtype});
  }

  Address indices;
  DataType index_dtype;
  IndexLimit limit;
  Address out;
  DataType out_dtype;
  std::ptrdiff_t out_stride;
  std::size_t width;
  LoopNest<2> rows;
};

template <typename Group>
struct QuantizedEmbeddingKernel : Lookup {
  INFINI_DEVICE void operator()(Frame frame) const {
    WithRow(frame, [&](std::int64_t index, const Run& result) {
      const TypedRun<Group> selected{frame[table] + index * pitch, 0, width};
      ForEachPack(width, [&](std::size_t begin) {
        const Pack<float> values = LoadValues(selected, begin);
        if (out_dtype == DataType::kFloat64)
          return result.StoreAs<double>(begin, values);
        result.Store(begin, values);
      });
    });
  }

  Address table;
  std::ptrdiff_t pitch;
};

struct EmbeddingKernel : Lookup {
  INFINI_DEVICE void operator()(Frame frame) const {
    WithRow(frame, [&](std::int64_t index, const Run& result) {
      const Run selected{table.At(frame, index), table.stride(1), width,
                         table.dtype()};
      if (!renormalizes)
        return ForEachPack(width, [&](std::size_t begin) {
          MovePack(result, selected, begin);
        });
      if (!Renormalize(result)) return;
      // Blocks with the same index write the same values.
      ForEachPack(
          width, [&](std::size_t begin) { MovePack(selected, result, begin); });
    });
  }

  static INFINI_DEVICE Pack<double> LoadWide(const Run& run,
                                             std::size_t begin) {
    if (run.dtype == DataType::kFloat64) return run.Load<double>(begin);
    const Pack<float> narrow = run.Load(begin);
    Pack<double> wide;
    INFINI_FOR_PACK(i) wide[i] = narrow[i];
    return wide;
  }

  // Rescales the row and returns true if its norm is too large.
  INFINI_DEVICE_OUTLINED bool Renormalize(const Run& row) const {
    const bool is_max = std::isinf(power);
    double norm = 0;
    ForEachPack(width, [&](std::size_t begin) {
      const Pack<double> pack = LoadWide(row, begin);
      for (double x : pack.values)
        norm = is_max ? std::fmax(norm, std::abs(x))
                      : norm + std::pow(std::abs(x), power);
    });
    norm = is_max ? ReduceBlock(norm, Larger())
                  : std::pow(ReduceBlock(norm, Plus()), 1 / power);
    if (!(norm > max_norm)) return false;
    ForEachPack(width, [&](std::size_t begin) {
      Pack<double> pack = LoadWide(row, begin);
      INFINI_FOR_PACK(i)
      pack[i] *= max_norm / (norm + 1e-7);  // PyTorch's guard.
      StoreConverted(row, begin, pack);
    });
    return true;
  }

  Accessor table;
  bool renormalizes = false;
  double max_norm = 0;
  double power = 0;
};

}  // namespace

void Prepare(const EmbeddingArgs& args, Kernel& kernel) {
  const Tensor indices = Unsqueeze(*args.input, -1);
  const std::size_t width = args.out->size(-1);
  const Lookup lookup{
      args.input.address(),
      indices.dtype(),
      {"embedding: input", args.weight->size(0)},
      args.out.address(),
      args.out->dtype(),
      ByteStride(*args.out, -1),
      width,
      LoopNest<2>::Over(args.out->shape(), {&indices, &*args.out},
                        args.input->ndim())};
  // Indices are checked even if rows are empty.
  const Geometry geometry =
      RowGeometry(indices.numel(), std::max<std::size_t>(width, 1));
  if (IsQuantized(*args.weight) && IsAllRows(*args.weight)) {
    return VisitGroup(*args.weight, [&](auto group) {
      AddLaunch(kernel, geometry,
                QuantizedEmbeddingKernel<decltype(group)>{
                    lookup, args.weight.address(), PitchOf(*args.weight)});
    });
  }
  const PlainOperand table(args.weight, kernel);
  EmbeddingKernel body{lookup, Accessor(table.get())};
  AddLaunch(kernel, geometry, body);
  if (!args.max_norm) return;
  body.renormalizes = true;
  body.max_norm = *args.max_norm;
  body.power = args.norm_type;
  AddLaunch(kernel, geometry, body);
}

}  // namespace infini::ops::gpu
