#ifndef EAGER_DISPATCH_PREPARE_H_
#define EAGER_DISPATCH_PREPARE_H_

#include <optional>
#include <vector>

#include "eager/core/call.h"
#include "eager/core/kernel.h"

namespace infini::ops {

// Turns a checked call into steps. An input that the operator's own kernel
// could not read (it overlaps a result, or is packed) is first copied to the
// workspace. So the tensors' addresses matter only in how they overlap.
void Prepare(const Call& call, Kernel& kernel);

// Adds the steps of a copy between tensors of one shape, dtype and device.
void PrepareCopy(const Operand& from, const Operand& to, Kernel& kernel);

// A call with some of its inputs replaced by copies in the workspace.
class StagedCall {
 public:
  enum Inputs { kPacked, kUnreadable };

  // Adds the steps that make the copies.
  StagedCall(const Call& call, Inputs inputs, Kernel& kernel);
  StagedCall(const StagedCall&) = delete;
  StagedCall& operator=(const StagedCall&) = delete;

  const Call& get() const { return *call_; }

 private:
  std::vector<Argument> arguments_;
  std::vector<Tensor> tensors_;
  std::optional<Call> call_;
};

// What a launch passes for `tensor`, which is no placeholder.
inline std::byte* PointerOf(const Tensor& tensor) {
  const void* data = tensor.opaque() ? tensor.storage()->base() : tensor.data();
  return static_cast<std::byte*>(const_cast<void*>(data));
}

}  // namespace infini::ops

#endif  // EAGER_DISPATCH_PREPARE_H_
