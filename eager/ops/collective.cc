#include "eager/ops/collective.h"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "eager/core/shapes.h"
#include "eager/core/throw.h"
#include "infini/ops/views.h"

namespace infini::ops {
namespace {

using Kind = Exchange::Kind;

Kind ReductionNamed(std::string_view name) {
  if (name == "sum") return Kind::kSum;
  if (name == "prod") return Kind::kProduct;
  if (name == "min") return Kind::kMin;
  if (name == "max") return Kind::kMax;
  ThrowInvalid("reduction is '", name, "', but must be sum, prod, min or max");
}

// `out` of an all_gather, as [ranks, ...the input's shape].
Tensor ByRank(const Tensor& out, const Tensor& input, std::int64_t dim,
              std::size_t ranks) {
  const std::size_t axis = ResolveAxis(dim, out.ndim());
  Shape shape{ranks};
  Tensor::Strides strides{out.strides()[axis] *
                          static_cast<Tensor::Stride>(input.shape()[axis])};
  for (std::size_t i = 0; i < out.ndim(); ++i) {
    shape.push_back(input.shape()[i]);
    strides.push_back(out.strides()[i]);
  }
  return out.Restride(shape, strides);
}

}  // namespace

CollectiveProblem::CollectiveProblem(const AllReduceArgs& args)
    : kind(ReductionNamed(args.reduction)), input(args.input), out(args.out) {}

void CollectiveProblem::Prepare(const Engine& engine, Kernel& kernel) const {
  if (input->numel() == 0) return;
  const auto cast = [&](const Operand& from, const Operand& to) {
    engine.cast({from, std::nullopt, to}, kernel);
  };
  const auto ranks = static_cast<std::size_t>(GetWorld().size);
  if (ranks == 1) return cast(input, out);

  // MPI counts in 32 bits. This is no check, since checks see sizes that never
  // run.
  constexpr std::size_t kMaxBytes = std::numeric_limits<std::int32_t>::max();
  if (input->numel() > kMaxBytes / input->element_size()) {
    ThrowUnsupported("input has shape ", input->shape(),
                     "; the limit is 2^31 - 1 bytes from each rank");
  }

  Exchange exchange{kind, DataType::kUInt8,
                    input->numel() * input->element_size(), root};
  DataType dtype = input->dtype();
  if (exchange.reduces()) {
    if (input->element_size() == 2) dtype = DataType::kFloat32;
    exchange = {kind, dtype, input->numel()};
  }
  const auto suiting_engine = [&](const Tensor& tensor) {
    return tensor.footprint().dense && tensor.dtype() == dtype
               ? tensor
               : kernel.Scratch(tensor.shape(), dtype, tensor.device());
  };
  const auto operand_for = [](const Tensor& suited, const Operand& given) {
    return Kernel::IsScratch(suited) ? Operand(suited) : given;
  };

  const Tensor result =
      kind == Kind::kGather ? ByRank(*out, *input, dim, ranks) : *out;
  const Tensor sent = suiting_engine(*input);
  const Tensor received = suiting_engine(result);
  const Operand from = operand_for(sent, input);
  const Operand to = operand_for(received, out);
  if (!input->footprint().dense || input->dtype() != dtype) cast(input, from);
  engine.exchange(exchange, from.address(), to.address(), kernel);
  if (Kernel::IsScratch(received)) cast(to, out.As(result));
}

}  // namespace infini::ops
