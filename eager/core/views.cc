#include "infini/ops/views.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "eager/core/shapes.h"
#include "eager/core/throw.h"

namespace infini::ops {
namespace {

using Strides = Tensor::Strides;

// Multiplies with wraparound: an empty tensor's extents and strides may be of
// any size, and mean nothing.
std::ptrdiff_t WrappingMultiply(std::size_t a, std::size_t b) {
  return static_cast<std::ptrdiff_t>(a * b);
}

Shape ResolveShape(const Tensor& tensor, const Dims& dims) {
  Shape shape(dims);
  std::size_t known = 1;
  std::size_t* unknown = nullptr;
  bool valid = true;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == -1 && unknown == nullptr) {
      unknown = &shape[axis];
    } else {
      valid &= dims[axis] >= 0 &&
               !__builtin_mul_overflow(known, shape[axis], &known);
    }
  }
  if (unknown != nullptr) {
    valid &= known > 0;
    *unknown = valid ? tensor.numel() / known : 0;
    known *= *unknown;
  }
  if (!valid || known != tensor.numel()) {
    ThrowInvalid("reshape: shape ", tensor.shape(), " cannot become ", dims);
  }
  return shape;
}

}  // namespace

std::optional<Tensor> TryReshape(const Tensor& tensor, const Dims& dims) {
  const Shape shape = ResolveShape(tensor, dims);
  Strides strides = Tensor::RowMajorStrides(shape);
  if (tensor.footprint().dense) return tensor.Restride(shape, strides);

  // From the inside out, split the new axes from runs of evenly spaced
  // elements.
  std::size_t old_axis = tensor.ndim();
  std::size_t run = 1;
  std::ptrdiff_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (run % shape[axis] != 0) {
      const std::size_t extent = tensor.shape()[--old_axis];
      if (extent == 1) continue;
      const std::ptrdiff_t next = tensor.strides()[old_axis];
      if (run == 1) {
        stride = next;
      } else if (next != stride * static_cast<std::ptrdiff_t>(run)) {
        return std::nullopt;
      }
      run *= extent;
    }
    strides[axis] = stride;
    stride *= static_cast<std::ptrdiff_t>(shape[axis]);
    run /= shape[axis];
  }
  return tensor.Restride(shape, strides);
}

Tensor Reshape(const Tensor& tensor, const Dims& shape) {
  std::optional<Tensor> view = TryReshape(tensor, shape);
  if (!view) {
    ThrowInvalid("reshape: shape ", tensor.shape(), " with strides ",
                 tensor.strides(), " has no view as ", shape,
                 "; copy it first");
  }
  return std::move(*view);
}

Tensor Transpose(const Tensor& tensor, std::int64_t axis,
                 std::int64_t other_axis) {
  Dims axes(tensor.ndim());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[ResolveAxis(axis, axes.size())],
            axes[ResolveAxis(other_axis, axes.size())]);
  return Permute(tensor, axes);
}

Tensor Permute(const Tensor& tensor, const Dims& axes) {
  Shape shape;
  Strides strides;
  SmallVector<bool> taken(tensor.ndim());
  for (std::int64_t named : axes) {
    const std::size_t axis = ResolveAxis(named, tensor.ndim());
    if (std::exchange(taken[axis], true)) break;
    shape.push_back(tensor.shape()[axis]);
    strides.push_back(tensor.strides()[axis]);
  }
  if (shape.size() != tensor.ndim() || axes.size() != tensor.ndim()) {
    ThrowInvalid("permute: ", axes, " must name each of the ", tensor.ndim(),
                 " axes once");
  }
  return tensor.Restride(shape, strides);
}

Tensor Slice(const Tensor& tensor, std::int64_t axis, std::int64_t start,
             std::int64_t stop, std::int64_t step) {
  const std::size_t sliced = ResolveAxis(axis, tensor.ndim());
  if (step == 0) ThrowInvalid("slice: step is 0");
  const auto extent = static_cast<std::int64_t>(tensor.shape()[sliced]);
  const std::int64_t lowest = step > 0 ? 0 : -1;
  for (std::int64_t* end : {&start, &stop}) {
    *end = std::clamp(*end < 0 ? *end + extent : *end, lowest, extent + lowest);
  }
  const bool any = step > 0 ? start < stop : start > stop;
  const std::int64_t count =
      any ? (stop - start + (step > 0 ? -1 : 1)) / step + 1 : 0;

  Shape shape(tensor.shape());
  Strides strides(tensor.strides());
  shape[sliced] = count;
  if (count > 1) strides[sliced] = WrappingMultiply(strides[sliced], step);
  return tensor.Restride(
      shape, strides,
      any ? WrappingMultiply(start, tensor.strides()[sliced]) : 0);
}

Tensor Select(const Tensor& tensor, std::int64_t axis, std::int64_t index) {
  const std::size_t dropped = ResolveAxis(axis, tensor.ndim());
  const auto extent = static_cast<std::int64_t>(tensor.shape()[dropped]);
  if (index < -extent || index >= extent) {
    Throw(Error::Code::kOutOfRange, "index ", index,
          " is out of range for an axis of extent ", extent);
  }
  Shape shape(tensor.shape());
  Strides strides(tensor.strides());
  const std::ptrdiff_t offset =
      WrappingMultiply(index < 0 ? index + extent : index, strides[dropped]);
  shape.erase(&shape[dropped]);
  strides.erase(&strides[dropped]);
  return tensor.Restride(shape, strides, offset);
}

Tensor Unsqueeze(const Tensor& tensor, std::int64_t axis) {
  const std::size_t added = ResolveAxis(axis, tensor.ndim() + 1);
  Shape shape(tensor.shape());
  Strides strides(tensor.strides());
  const std::ptrdiff_t stride =
      added < shape.size() ? WrappingMultiply(strides[added], shape[added]) : 1;
  shape.insert(shape.begin() + added, 1);
  strides.insert(strides.begin() + added, stride);
  return tensor.Restride(shape, strides);
}

Tensor BroadcastTo(const Tensor& tensor, const Shape& shape) {
  if (!BroadcastsTo(tensor.shape(), shape)) {
    ThrowInvalid("broadcast: shape ", tensor.shape(), " does not broadcast to ",
                 shape);
  }
  Strides strides(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    strides[axis] = BroadcastStride(tensor, shape.size(), axis);
  }
  Tensor view = tensor.Restride(shape, strides);
  if (view.footprint().overflows)
    ThrowInvalid("broadcast: the size of shape ", shape, " overflows");
  return view;
}

Tensor ApplyView(const Tensor& tensor, ViewKind kind, const Dims& arguments) {
  const auto at = [&](std::size_t i) {
    if (i >= arguments.size()) ThrowInvalid("the view lacks an argument");
    return arguments[i];
  };
  switch (kind) {
    case ViewKind::kReshape:
      return Reshape(tensor, arguments);
    case ViewKind::kTranspose:
      return Transpose(tensor, at(0), at(1));
    case ViewKind::kPermute:
      return Permute(tensor, arguments);
    case ViewKind::kSlice:
      return Slice(tensor, at(0), at(1), at(2), at(3));
    case ViewKind::kSelect:
      return Select(tensor, at(0), at(1));
    case ViewKind::kUnsqueeze:
      return Unsqueeze(tensor, at(0));
    case ViewKind::kBroadcast:
      break;
  }
  return BroadcastTo(tensor, CheckedShape(arguments));
}

}  // namespace infini::ops
