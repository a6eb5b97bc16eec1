#include <cmath>
#include <cstdint>

#include "eager/core/backend.h"
#include "eager/core/numbers.h"
#include "eager/ops/checks/common.h"
#include "eager/ops/operators.h"

namespace infini::ops {

void Check(const CastArgs& args, Results& results) {
  if (!args.dtype && !args.out) ThrowInvalid("needs a dtype or an out");
  results.Require(args.out, args.input->shape(),
                  args.dtype ? *args.dtype : args.out->dtype());
}

void Check(const CopyArgs& args, Results& results) {
  const ShapeView shape = (args.out ? args.out : args.src)->shape();
  if (!BroadcastsTo(args.src->shape(), shape)) {
    ThrowInvalid("src has shape ", args.src->shape(),
                 ", which does not broadcast to out's ", shape);
  }
  if (args.out && args.out->device() != args.src->device()) {
    RequireDevice(args.src->device());
    RequireDevice(args.out->device());
    if (IsGpu(args.src->device()) && IsGpu(args.out->device())) {
      // One stream could not order the work of both.
      ThrowUnsupported("src is on ", args.src->device(), " and out on ",
                       args.out->device(), "; copy by way of the host");
    }
    if (args.src->shape() != shape || !args.src->footprint().dense ||
        !args.out->footprint().dense) {
      ThrowInvalid("src is on ", args.src->device(), " and out on ",
                   args.out->device(),
                   ", so both must be row-major and of one shape");
    }
  }
  results.Require(args.out, shape, args.src->dtype());
}

void Check(const FillArgs& args, Results& results) {
  if (args.value_number) {
    RequireFits("value", *args.value_number, args.input->dtype());
  } else if (args.value->numel() != 1) {
    ThrowInvalid("value has shape ", args.value->shape(),
                 ", but must have one element");
  }
  results.Require(args.out, args.input->shape(), args.input->dtype());
}

void Check(const ArangeArgs& args, Results& results) {
  const bool integers = args.start.is_integer() && args.end.is_integer() &&
                        args.step.is_integer();
  const DataType inferred = integers ? DataType::kInt64 : DataType::kFloat32;
  const DataType dtype = args.out ? args.out->dtype() : inferred;
  RequireDtype(args.out, kNumbers);
  // Fractions are counted in double precision, as NumPy and PyTorch do.
  const long double steps = std::ceil(
      integers ? (Exact(args.end) - Exact(args.start)) / Exact(args.step)
               : (args.end.ToDouble() - args.start.ToDouble()) /
                     args.step.ToDouble());
  if (!(std::abs(steps) < 0x1p62)) {
    ThrowInvalid("start ", args.start, ", end ", args.end, " and step ",
                 args.step, " give no finite range");
  }
  const auto count = static_cast<std::size_t>(steps > 0 ? steps : 0);
  if (rt::IsInteger(dtype) && count > 0) {
    RequireFits("start", args.start, dtype);
    RequireFits("step", args.step, DataType::kInt64);
    const long double last = Exact(args.start) + Exact(args.step) * (steps - 1);
    RequireFits("the last value",
                last < 0 ? Scalar(ConvertNumber<std::int64_t>(last))
                         : Scalar(ConvertNumber<std::uint64_t>(last)),
                dtype);
  }
  results.Require(args.out, Shape{count}, dtype);
}

void Check(const CatArgs& args, Results& results) {
  if (args.tensors.size() == 0) ThrowInvalid("tensors is empty");
  // As in PyTorch, a tensor of shape [0] joins with any other.
  const auto is_blank = [](const Tensor& tensor) {
    return tensor.ndim() == 1 && tensor.numel() == 0;
  };
  const Tensor* model = args.tensors.tensors.begin();
  while (is_blank(*model) && model != &args.tensors.tensors.back()) ++model;

  const std::size_t axis = ResolveAxis(args.dim, model->ndim());
  Shape shape(model->shape());
  std::size_t joined = 0;
  for (std::size_t i = 0; i < args.tensors.size(); ++i) {
    const Tensor& tensor = *args.tensors[i];
    if (tensor.dtype() != model->dtype()) {
      ThrowInvalid("tensors[", i, "] has dtype ", tensor.dtype(),
                   ", but another has ", model->dtype());
    }
    if (is_blank(tensor)) continue;
    if (tensor.ndim() == shape.size()) shape[axis] = tensor.shape()[axis];
    if (tensor.shape() != shape) {
      ThrowInvalid("tensors[", i, "] has shape ", tensor.shape(),
                   ", which does not join ", model->shape(), " along dim ",
                   args.dim);
    }
    if (__builtin_add_overflow(joined, shape[axis], &joined))
      ThrowInvalid("the joined size overflows");
  }
  shape[axis] = joined;
  results.Require(args.out, shape, model->dtype());
}

}  // namespace infini::ops
