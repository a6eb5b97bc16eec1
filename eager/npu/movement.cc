#include "eager/npu/movement.h"

#include <algorithm>
#include <cstdint>

#include "eager/core/numbers.h"
#include "eager/core/shapes.h"
#include "eager/core/throw.h"
#include "runtime/gpu/vendor.h"

namespace infini::ops::npu {
namespace {

DataType IntegerOfSize(std::size_t bytes) {
  if (bytes == 1) return DataType::kInt8;
  if (bytes == 2) return DataType::kInt16;
  return bytes == 4 ? DataType::kInt32 : DataType::kInt64;
}

Array BitsOf(const Operand& operand, ShapeView shape) {
  Array array = ArrayOf(operand, shape);
  array.dtype = IntegerOfSize(operand->element_size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    array.strides[axis] = BroadcastStride(*operand, shape.size(), axis);
    if (array.strides[axis] < 0)
      ThrowUnsupported(operand.name(), " has a negative stride, which ",
                       operand->device(), " cannot follow");
  }
  return array;
}

void AddMemset(Address to, std::byte value, std::size_t bytes, Kernel& kernel) {
  kernel.Add([=](Frame frame) {
    rt::gpu::Require(
        INFINI_VENDOR(MemsetAsync)(frame[to], static_cast<int>(value), bytes,
                                   rt::gpu::Native(frame.queue->stream)));
  });
}

}  // namespace

Array ArrayOf(const Operand& operand, ShapeView shape) {
  if (shape.size() > Array::kMaxAxes) {
    ThrowUnsupported(operand.name(), " has rank ", shape.size(),
                     "; the limit on ", operand->device(), " is ",
                     Array::kMaxAxes);
  }
  Array array{operand.address(),
              operand->dtype(),
              std::max(static_cast<int>(shape.size()), 1),
              {1},
              {1}};
  std::ranges::copy(shape, array.shape);
  std::ranges::copy(Tensor::RowMajorStrides(shape), array.strides);
  return array;
}

void AddJob(const Job& job, Device device, Kernel& kernel) {
  const std::size_t bytes = WorkspaceBytesOf(job);
  const Tensor scratch = kernel.Scratch(Shape{bytes}, DataType::kUInt8, device);
  kernel.Add([job, workspace = Workspace{Operand(scratch).address(), bytes}](
                 Frame frame) { Enqueue(job, workspace, frame); });
}

void PrepareCopy(const Operand& from, const Operand& to, Kernel& kernel) {
  if (to->numel() == 0) return;
  if (from->numel() != to->numel() || !from->footprint().dense ||
      !to->footprint().dense) {
    return AddJob(
        {Job::Kind::kCopy, BitsOf(to, to->shape()), BitsOf(from, to->shape())},
        to->device(), kernel);
  }
  kernel.Add([target = to.address(), source = from.address(),
              bytes = to->footprint().bytes()](Frame frame) {
    if (frame[target] == frame[source]) return;
    rt::gpu::Require(INFINI_VENDOR(MemcpyAsync)(
        frame[target], frame[source], bytes, INFINI_VENDOR(MemcpyDefault),
        rt::gpu::Native(frame.queue->stream)));
  });
}

void PrepareFill(const Scalar& value, const Operand& to, Kernel& kernel) {
  if (to->numel() == 0) return;
  const Element element = Element::Of(value, to->dtype());
  const Span<std::byte> bytes(element.bytes, to->element_size());
  if (to->footprint().dense && std::ranges::all_of(bytes, [&](std::byte each) {
        return each == bytes[0];
      }))
    return AddMemset(to.address(), bytes[0], to->footprint().bytes(), kernel);
  // Byte by byte, since a captured copy from the host would be read at each
  // launch.
  const Tensor one = kernel.Scratch(Shape(), to->dtype(), to->device());
  for (std::size_t i = 0; i < bytes.size(); ++i)
    AddMemset(Operand(one).address() + static_cast<std::ptrdiff_t>(i), bytes[i],
              1, kernel);
  PrepareCopy(Operand(one), to, kernel);
}

}  // namespace infini::ops::npu
