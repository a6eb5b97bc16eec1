#include "eager/dispatch/foreign.h"

#include <algorithm>
#include <cstdint>
#include <forward_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "eager/core/overlap.h"
#include "eager/core/throw.h"
#include "eager/dispatch/prepare.h"

namespace infini::ops {
namespace {

thread_local Span<const Storage*> known_storages;

const Storage* FindStorage(ByteRange range, bool written) {
  for (const Storage* storage : known_storages) {
    if (!storage->opaque() && RangeOf(*storage).Contains(range) &&
        (!written || storage->writable()))
      return storage;
  }
  return nullptr;
}

// A call's attributes, copied, and its tensors' addresses at a launch.
class ForeignStep {
 public:
  // `operands` stand for the call's uses.
  ForeignStep(const Call& call, const std::vector<Operand>& operands)
      : kernel_(*call.op().foreign),
        arguments_(call.arguments().begin(), call.arguments().end()) {
    for (Argument& argument : arguments_) TakeCopy(argument);
    tensors_.reserve(operands.size());
    Span<Tensor> list;
    for (const Operand& operand : operands) {
      const Use& use = call.uses()[places_.size()];
      const Tensor& tensor = tensors_.emplace_back(LayoutOf(*operand));
      places_.push_back({tensor, operand.address(), use.writes()});
      Argument& argument =
          arguments_[use.parameter - call.op().parameters.data()];
      if (std::holds_alternative<Span<Tensor>>(argument)) {
        argument = list = {&tensor - list.size(), list.size() + 1};
      } else {
        argument = &tensor;
      }
    }
  }

  void Run(Frame frame) const {
    Handle handle;
    if (frame.queue != nullptr) {
      handle.set_stream(frame.queue->stream);
      if (!kernel_.traits().enqueues_only) WaitForInputs(handle);
    }
    // They are made again in the same places, to which the arguments point.
    tensors_.clear();
    for (const auto& [layout, address, written] : places_) {
      std::byte* data = frame[address];
      const auto base = reinterpret_cast<std::uintptr_t>(data);
      tensors_.emplace_back(
          data, layout.shape(), layout.dtype(), layout.device(),
          layout.strides(),
          FindStorage({base, base + layout.footprint().bytes()}, written));
    }
    kernel_.Run(handle, arguments_);
  }

 private:
  struct Place {
    Tensor layout;
    Address address;
    bool written;
  };

  // Even an axis of extent 1 gets the stride that a row-major tensor has there.
  static Tensor LayoutOf(const Tensor& tensor) {
    return {nullptr, tensor.shape(), tensor.dtype(), tensor.device(),
            tensor.footprint().dense ? Tensor::RowMajorStrides(tensor.shape())
                                     : Tensor::Strides(tensor.strides())};
  }

  static void WaitForInputs(const Handle& handle) {
    if (rt::Gpu::Find()->NoteUse({}, handle.stream())) {
      ThrowUnsupported(
          "it runs on the host, so it cannot be part of the native graph that "
          "is being captured on this stream");
    }
    Synchronize(handle);
  }

  void TakeCopy(Argument& argument) {
    if (auto* text = std::get_if<std::string_view>(&argument))
      *text = texts_.emplace_front(*text);
    if (auto* list = std::get_if<Span<std::int64_t>>(&argument))
      *list = lists_.emplace_front(list->begin(), list->end());
  }

  const ForeignKernel& kernel_;
  std::vector<Argument> arguments_;
  std::forward_list<std::string> texts_;
  std::forward_list<std::vector<std::int64_t>> lists_;
  std::vector<Place> places_;
  mutable std::vector<Tensor> tensors_;  // Launches are serialised.
};

bool TakesAsItLies(const ForeignKernel& kernel, const Use& use) {
  const auto is_negative = [](Tensor::Stride stride) { return stride < 0; };
  return use.role == Role::kLayout || use.tensor->footprint().dense ||
         (kernel.traits().strided &&
          std::ranges::none_of(use.tensor->strides(), is_negative));
}

}  // namespace

void PrepareForeign(const Call& call, Kernel& kernel) {
  std::forward_list<Tensor> copies;
  std::vector<Operand> operands;
  std::vector<std::pair<Operand, Operand>> write_backs;
  for (const Use& use : call.uses()) {
    const Operand given(use.tensor, use.parameter->name, use.slot);
    if (TakesAsItLies(*call.op().foreign, use)) {
      operands.push_back(given);
      continue;
    }
    const Operand& copy = operands.emplace_back(copies.emplace_front(
        kernel.Scratch(given->shape(), given->dtype(), given->device())));
    if (Reads(use.role)) PrepareCopy(given, copy, kernel);
    if (use.writes()) write_backs.emplace_back(copy, given);
  }
  kernel.Add([step = kernel.Keep(std::make_shared<ForeignStep>(
                  call, operands))](Frame frame) { step->Run(frame); });
  for (const auto& [copy, given] : write_backs)
    PrepareCopy(copy, given, kernel);
}

StorageScope::StorageScope(Span<const Storage*> storages)
    : outer_(std::exchange(known_storages, storages)) {}

StorageScope::~StorageScope() { known_storages = outer_; }

}  // namespace infini::ops
