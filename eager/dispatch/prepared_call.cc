#include "eager/dispatch/prepared_call.h"

#include <cstdint>
#include <memory>

#include "eager/core/allocation.h"
#include "eager/core/backend.h"
#include "eager/core/overlap.h"
#include "eager/core/throw.h"
#include "eager/dispatch/prepare.h"
#include "eager/dispatch/validate.h"
#include "infini/rt/recorder.h"

namespace infini::ops {
namespace {

ByteRange RangeAt(const void* data, const Tensor& layout) {
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  return {address + layout.footprint().begin, address + layout.footprint().end};
}

}  // namespace

PreparedCall::PreparedCall(const Operator& op, Span<Argument> arguments)
    : op_(op),
      arguments_(arguments.begin(), arguments.end()),
      kernel_(Call(op, arguments).slot_count()) {
  const Uses uses = Call(op, arguments).uses();
  // Each placeholder has a storage of its own, so that none overlaps another.
  std::vector<OwnedTensor> placeholders;
  placeholders.reserve(uses.size());
  std::vector<Argument> apart = arguments_;
  for (const Use& use : uses) {
    const Tensor& layout = *use.tensor;
    if (Overflows(layout))
      ThrowInvalid("the size of ", use.parameter->name, " overflows");
    const auto parameter =
        static_cast<std::size_t>(use.parameter - op.parameters.data());
    tensors_.push_back(
        {layout, parameter, use.slot,
         use.parameter->in_place && IsSameLayout(layout, *uses.back().tensor)});
    const auto storage = std::make_shared<Storage>(
        Storage::Kind::kPlaceholder, nullptr, layout.footprint().bytes());
    apart[parameter] = &placeholders.emplace_back(PlaceIn(*storage, layout));
    arguments_[parameter] = {};
  }
  InferResults(op, apart);  // For its checks.
  const Call call(op, apart);
  const DeviceScope scope(call.device());
  Prepare(call, kernel_);
}

std::size_t PreparedCall::workspace_bytes() const {
  const std::size_t bytes = kernel_.workspace_bytes();
  return bytes == 0 ? 0 : bytes + kAlignment;
}

void PreparedCall::Run(const Handle& handle, Span<const void*> inputs,
                       void* result) const {
  SmallVector<const void*> data(inputs);
  data.push_back(result);
  void* workspace = handle.workspace();
  std::size_t room = handle.workspace_size_in_bytes();
  const bool has_workspace = kernel_.workspace_bytes() == 0 ||
                             std::align(kAlignment, kernel_.workspace_bytes(),
                                        workspace, room) != nullptr;
  if (has_workspace && Suits(data) && !rt::FindRecorder(handle.stream())) {
    Launch(handle.stream(), workspace, data);
  } else {
    InvokeOn(handle, data);
  }
}

bool PreparedCall::Suits(Span<const void*> data) const {
  const ByteRange written = RangeAt(data.back(), tensors_.back().layout);
  for (std::size_t i = 0; i < data.size(); ++i) {
    const Tensor& layout = tensors_[i].layout;
    const auto address = reinterpret_cast<std::uintptr_t>(data[i]);
    if ((address == 0 && !empty()) ||
        (address & (layout.element_size() - 1)) != 0)
      return false;
    const bool is_result = i + 1 == data.size() || (tensors_[i].may_be_result &&
                                                    data[i] == data.back());
    if (!is_result && RangeAt(data[i], layout).Intersects(written))
      return false;
  }
  return true;
}

void PreparedCall::Launch(void* stream, void* workspace,
                          Span<const void*> data) const {
  SmallVector<std::byte*> pointers(kernel_.slot_count());
  pointers[kWorkspaceSlot] = static_cast<std::byte*>(workspace);
  for (std::size_t i = 0; i < data.size(); ++i) {
    pointers[tensors_[i].slot] =
        static_cast<std::byte*>(const_cast<void*>(data[i]));
  }
  const Device device = tensors_.back().layout.device();
  if (!IsGpu(device)) return kernel_.Launch({pointers.data(), nullptr});
  const DeviceScope scope(device);
  const Queue queue{stream, rt::Gpu::Find()->FaultOf(stream)};
  kernel_.Launch({pointers.data(), &queue});
}

void PreparedCall::InvokeOn(const Handle& handle,
                            Span<const void*> data) const {
  std::vector<Tensor> tensors;
  tensors.reserve(data.size());
  std::vector<Argument> arguments = arguments_;
  for (std::size_t i = 0; i < data.size(); ++i) {
    Tensor& tensor = tensors.emplace_back(tensors_[i].layout);
    tensor.data() = const_cast<void*>(data[i]);
    arguments[tensors_[i].parameter] = &tensor;
  }
  Invoke(handle, Config(), op_, arguments);
}

}  // namespace infini::ops
