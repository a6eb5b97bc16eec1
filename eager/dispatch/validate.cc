#include "eager/dispatch/validate.h"

#include <algorithm>

#include "eager/core/overlap.h"
#include "eager/core/throw.h"

namespace infini::ops {
namespace {

void ValidateWrite(const Use& use, const Uses& uses) {
  const Tensor& tensor = *use.tensor;
  const char* name = use.parameter->name;
  if (tensor.storage() != nullptr && !tensor.storage()->writable()) {
    ThrowInvalid(name, " would be written, but is ",
                 tensor.storage()->constant() ? "a constant" : "read-only");
  }
  if (!tensor.footprint().dense && MayOverlapItself(tensor)) {
    ThrowInvalid(name, " would be written, but its elements overlap: shape ",
                 tensor.shape(), ", strides ", tensor.strides());
  }
  for (const Use* earlier = uses.begin(); earlier != &use; ++earlier) {
    if (earlier->writes() && MayOverlap(*earlier->tensor, tensor)) {
      ThrowInvalid(earlier->parameter->name, " and ", name,
                   " would both be written, but overlap");
    }
  }
}

}  // namespace

bool Overflows(const Tensor& layout) {
  const Tensor::Footprint& footprint = layout.footprint();
  return footprint.overflows ||
         (layout.numel() > 0 &&
          (IsVast(footprint.end - footprint.begin) ||
           std::ranges::any_of(layout.strides(), IsVast)));
}

void ValidateTensor(const char* name, const Tensor& tensor) {
  if (tensor.ndim() > kMaxRank) {
    ThrowUnsupported(name, " has rank ", tensor.ndim(), "; the limit is ",
                     kMaxRank);
  }
  if (Overflows(tensor)) {
    ThrowInvalid(name, " has a size that overflows: shape ", tensor.shape(),
                 ", strides ", tensor.strides());
  }
  if (tensor.numel() == 0) return;
  if (tensor.opaque()) {
    const ByteRange range = RangeOf(tensor);
    if (range.begin > range.end || range.end > tensor.storage()->bytes()) {
      ThrowInvalid(name, " reaches outside the ", tensor.storage()->bytes(),
                   " bytes that it is a view of");
    }
  } else if (tensor.data() == nullptr) {
    ThrowInvalid(name, " has null data");
  }
  if ((tensor.address() & (tensor.element_size() - 1)) != 0) {
    ThrowInvalid(name, " is not aligned to its element size, ",
                 tensor.element_size(), " bytes");
  }
}

void ValidateTensors(const Call& call) {
  const Uses& uses = call.uses();
  for (const Use& use : uses) {
    ValidateTensor(use.parameter->name, *use.tensor);
    if (use.tensor->device() != uses[0].tensor->device() &&
        !call.op().crosses_devices) {
      ThrowInvalid(use.parameter->name, " is on ", use.tensor->device(),
                   ", but ",
                   use.parameter == uses[0].parameter ? "its first"
                                                      : uses[0].parameter->name,
                   " is on ", uses[0].tensor->device());
    }
    if (use.writes()) ValidateWrite(use, uses);
  }
}

void ValidateWrites(const Call& call) {
  for (const Use& use : call.uses()) {
    if (use.writes()) ValidateWrite(use, call.uses());
  }
}

void RequireNoPlaceholder(const char* name, const Tensor& tensor) {
  if (tensor.storage() != nullptr &&
      tensor.storage()->kind() == Storage::Kind::kPlaceholder) {
    ThrowInvalid(
        name,
        " is a temporary of a capture, and has no contents outside its "
        "graph; keep it with graph.output");
  }
}

}  // namespace infini::ops
