#include "eager/ops/pooling.h"

namespace infini::ops {
namespace {

Volume VolumeOf(const Operand& operand, std::size_t dims) {
  return Volume(operand.As(AsVolume(*operand, dims)));
}

}  // namespace

std::optional<ReductionProblem> PoolingProblem::AsMean() const {
  static constexpr std::int64_t kLastAxes[] = {-1, -2, -3};
  const auto is_one = [](std::int64_t size) { return size == 1; };
  if (kind != kAverage || !output_size ||
      !std::all_of(output_size->begin(), output_size->end(), is_one))
    return std::nullopt;
  return ReductionProblem(MeanArgs{.input = input,
                                   .dim = Numbers(kLastAxes, dims),
                                   .keepdim = true,
                                   .dtype = std::nullopt,
                                   .out = out});
}

Pooling::Pooling(const PoolingProblem& call)
    : axes_(PoolingAxesOf(call)),
      input_(VolumeOf(call.input, call.dims)),
      out_(VolumeOf(call.out, call.dims)),
      indices_(call.indices ? VolumeOf(call.indices, call.dims) : out_),
      channels_(Signed(AsVolume(*call.input, call.dims).size(1))),
      lines_(call.out->numel() / call.out->size(-1)),
      divisor_(static_cast<float>(call.divisor.value_or(0))),
      averages_(call.kind == PoolingProblem::kAverage),
      gives_indices_(call.gives_indices),
      counts_padding_(call.counts_padding) {}

std::size_t Pooling::window_size() const {
  std::ptrdiff_t size = 1;
  for (const PoolingAxis& axis : axes_) {
    size *= axis.taps == PoolingAxis::kAdaptive
                ? (axis.pixels - 1) / axis.positions + 1
                : std::min(axis.taps, axis.pixels);
  }
  return static_cast<std::size_t>(size);
}

}  // namespace infini::ops
