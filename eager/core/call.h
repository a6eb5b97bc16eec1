// A call's arguments, as checks and kernels see them.
#ifndef EAGER_CORE_CALL_H_
#define EAGER_CORE_CALL_H_

#include <cstddef>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "eager/core/kernel.h"
#include "infini/ops/operator.h"

namespace infini::ops {

// A tensor argument, which may be absent. Kernels take its layout and its
// Address, never its pointer.
class Operand {
 public:
  Operand() = default;
  Operand(const Tensor* tensor, const char* name, std::size_t slot)
      : tensor_(tensor), name_(name), slot_(slot) {}
  // For a tensor from Kernel::Scratch.
  explicit Operand(const Tensor& scratch)
      : Operand(&scratch, "scratch", kWorkspaceSlot) {}

  explicit operator bool() const { return tensor_ != nullptr; }
  const Tensor& operator*() const { return *tensor_; }
  const Tensor* operator->() const { return tensor_; }
  const char* name() const { return name_; }
  std::size_t slot() const { return slot_; }

  Address address() const {
    if (!Kernel::IsScratch(*tensor_)) return {slot_, offset_};
    return {kWorkspaceSlot, static_cast<std::ptrdiff_t>(tensor_->address())};
  }

  // The same argument through `view`, a view of it that outlives the result.
  Operand As(const Tensor& view) const {
    Operand moved = *this;
    moved.tensor_ = &view;
    moved.offset_ +=
        static_cast<std::ptrdiff_t>(view.address() - tensor_->address());
    return moved;
  }

 private:
  const Tensor* tensor_ = nullptr;
  const char* name_ = nullptr;
  std::size_t slot_ = kWorkspaceSlot;
  std::ptrdiff_t offset_ = 0;
};

struct OperandList {
  Span<Tensor> tensors;
  const char* name;
  std::size_t first_slot;

  std::size_t size() const { return tensors.size(); }
  Operand operator[](std::size_t i) const {
    return {&tensors[i], name, first_slot + i};
  }
};

// One tensor of a call, with what the operator does to it.
struct Use {
  const Tensor* tensor;
  const Parameter* parameter;
  std::size_t slot;
  Role role;

  bool writes() const { return Writes(role); }
};

using Uses = SmallVector<Use, 16>;

class Call {
 public:
  // Rejects arguments of the wrong number or kind. Calls that share a kernel
  // each begin at the slot where the one before ends.
  Call(const Operator& op, Span<Argument> arguments,
       std::size_t first_slot = kWorkspaceSlot + 1);

  const Operator& op() const { return op_; }
  Span<Argument> arguments() const { return arguments_; }
  const Uses& uses() const { return uses_; }
  std::size_t first_slot() const { return first_slot_; }
  std::size_t slot_count() const { return slot_count_; }
  // Where the call runs: for a copy between the host and a GPU, on the GPU.
  Device device() const {
    if (uses_.empty()) return {};
    return (uses_[0].tensor->device() == Device() ? uses_.back() : uses_[0])
        .tensor->device();
  }

  Operand operand(std::size_t i) const {
    return {find<const Tensor*>(i).value_or(nullptr), op_.parameters[i].name,
            first_slot_ + i};
  }
  OperandList operands(std::size_t i) const {
    return {get<Span<Tensor>>(i), op_.parameters[i].name,
            first_slot_ + arguments_.size()};
  }
  template <typename T>
  T get(std::size_t i) const {
    return std::get<T>(arguments_[i]);
  }
  template <typename T>
  std::optional<T> find(std::size_t i) const {
    const T* value = std::get_if<T>(&arguments_[i]);
    return value != nullptr ? std::optional<T>(*value) : std::nullopt;
  }

 private:
  const Operator& op_;
  Span<Argument> arguments_;
  std::size_t first_slot_;
  std::size_t slot_count_;
  Uses uses_;
};

// Where a check states its results.
class Results {
 public:
  enum Missing { kOnlyAbsent, kAlsoOfOtherShape };

  // Without `missing`, an absent result is an error.
  explicit Results(std::vector<ResultLayout>* missing = nullptr,
                   Missing counts = kOnlyAbsent)
      : missing_(missing), counts_(counts) {}

  // Compares `result` with this layout, or records the layout if it is absent.
  void Require(const Operand& result, Tensor::ShapeView shape, DataType dtype) {
    if (!result || result->dtype() != dtype || result->shape() != shape) {
      Mismatch(result, shape, dtype);
    }
  }

 private:
  void Mismatch(const Operand& result, Tensor::ShapeView shape, DataType dtype);

  std::vector<ResultLayout>* missing_;
  Missing counts_;
};

// Converts the parameter types of `functional` to Arguments.
inline Argument ToArgument(const Tensor& tensor) { return &tensor; }
template <typename T>
Argument ToArgument(const T& value) {
  return Argument(std::in_place_type<T>, value);
}
template <typename T>
Argument ToArgument(const std::vector<T>& values) {
  return Span<T>(values);
}
template <typename T>
Argument ToArgument(const std::optional<T>& value) {
  return value ? ToArgument(*value) : Argument();
}

}  // namespace infini::ops

#endif  // EAGER_CORE_CALL_H_
