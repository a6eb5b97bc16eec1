// Convolution as an implicit GEMM, with a row for each position and a column
// for each filter. Each result is one chain of multiply-adds in order of K,
// whatever the layouts and however the work is split.
#include "eager/cpu/convolution.h"

#include <cstddef>
#include <optional>

#include "eager/core/packing.h"
#include "eager/cpu/movement.h"
#include "infini/ops/views.h"

namespace infini::ops::cpu {
namespace {

// The weight as float32 matrices, `[groups, filters, K]` or `[filters, K]`.
Tensor PrepareFilters(const PlainConvolution& convolution, Kernel& kernel) {
  const Convolution& shape = convolution.shape;
  const Operand& weight = convolution.weight;
  const std::int64_t k_size = Signed(shape.k_size());
  const Dims matrices =
      shape.is_one_matmul()
          ? Dims{Signed(weight->size(0)), k_size}
          : Dims{Signed(shape.groups), Signed(shape.filters), k_size};
  std::optional<Tensor> view = TryReshape(*weight, matrices);
  if (view && view->dtype() == DataType::kFloat32) return *std::move(view);
  return Reshape(PrepareScratchCopy(weight, DataType::kFloat32, kernel),
                 matrices);
}

// The positions of one image of `out`, if they are evenly spaced.
std::optional<LoopNest<1>::Axis> PositionsOf(const Tensor& out) {
  LoopNest<1> nest;
  for (std::size_t axis = 2; axis < kVolumeRank; ++axis)
    nest.Append(LoopNest<1>::AxisOf(out.shape(), axis, {&out}));
  if (nest.inner().extent != nest.size()) return std::nullopt;
  return nest.inner();
}

// Groups and images are the batch. The images join the rows where they can.
MatmulLoops LoopsOf(const PlainConvolution& convolution,
                    std::ptrdiff_t image_stride, const Tensor& filters) {
  const Convolution& shape = convolution.shape;
  const Tensor& out = *convolution.out;
  const Volume result(convolution.out);
  const LoopNest<1>::Axis positions = PositionsOf(out).value();
  MatmulLoops loops;
  if (!shape.is_one_matmul()) {
    loops.batch.Append(
        {shape.groups,
         {Signed(shape.channels * sizeof(float)), ByteStride(filters, 0),
          Signed(shape.filters) * result.stride(1)}});
  }
  LoopNest<3> rows;
  rows.Append({shape.images, {0, 0, result.stride(0)}});
  rows.Append({positions.extent, {0, 0, positions.strides[0]}});
  loops.rows = rows.PopInner();
  loops.batch.Append({rows.size(), {image_stride, 0, result.stride(0)}});
  return loops;
}

TiledMatmul AsMatmul(const PlainConvolution& convolution, Kernel& kernel) {
  const Tensor filters = PrepareFilters(convolution, kernel);
  const Tensor b = Transpose(filters, -1, -2);
  const Tensor out = ChannelsLast(*convolution.out);
  const auto tiled = [&](const auto& product) {
    return TiledMatmul(product, product.images(), b, convolution.bias,
                       convolution.out.As(out),
                       LoopsOf(convolution, product.image_stride(), filters));
  };
  const Operand weight = convolution.weight.As(b);
  return convolution.shape.is_depthwise()
             ? tiled(DepthwiseProduct(convolution, weight, kernel))
             : tiled(PatchProduct(convolution, weight, kernel));
}

void PreparePlain(const PlainConvolution& convolution, Kernel& kernel) {
  const Operand& out = convolution.out;
  if (PositionsOf(*out)) return AsMatmul(convolution, kernel).AddTo(kernel);
  const Tensor whole =
      kernel.Scratch(out->shape(), DataType::kFloat32, Device());
  PlainConvolution staged = convolution;
  staged.out = Operand(whole);
  AsMatmul(staged, kernel).AddTo(kernel);
  PrepareCopy(staged.out, out, kernel);
}

}  // namespace

TiledMatmul TileConvolution(const ConvolutionProblem& call, Kernel& kernel) {
  std::optional<TiledMatmul> tiled;
  ForEachPlainConvolution(call, nullptr, [&](const PlainConvolution& plain) {
    tiled.emplace(AsMatmul(plain, kernel));
  });
  return tiled.value();
}

void Prepare(const ConvolutionProblem& call, Kernel& kernel) {
  // Only one matmul's filters are read from their panels.
  if (IsPacked(*call.weight) &&
      (call.output_padding || !Convolution(call).is_one_matmul())) {
    const Tensor values =
        PackingOf(*call.weight).PrepareUnpack(call.weight, kernel);
    ConvolutionProblem unpacked = call;
    unpacked.weight = Operand(values);
    return Prepare(unpacked, kernel);
  }
  ForEachPlainConvolution(
      call,
      [&](const Operand& taps) {
        return PrepareScratchCopy(taps, DataType::kFloat32, kernel);
      },
      [&](const PlainConvolution& plain) { PreparePlain(plain, kernel); });
}

}  // namespace infini::ops::cpu
