#ifndef EAGER_DISPATCH_PREPARED_CALL_H_
#define EAGER_DISPATCH_PREPARED_CALL_H_

#include <cstddef>
#include <vector>

#include "eager/core/kernel.h"
#include "infini/ops/operator.h"

namespace infini::ops {

// A call of an elementwise operator that is checked and prepared once, and then
// run on any buffers, from any threads. Exported for libinfiniop.so alone.
class PreparedCall {
 public:
  // Keeps the layouts of the tensors, of which the last is the result. A string
  // among the arguments must outlive this object. Throws Error.
  INFINI_OPS_API PreparedCall(const Operator& op, Span<Argument> arguments);

  bool empty() const { return tensors_.back().layout.numel() == 0; }
  // Of any alignment.
  INFINI_OPS_API std::size_t workspace_bytes() const;

  // Does what Invoke would. Allocates nothing unless the call is recorded, or
  // the result overlaps an input without being that very input.
  INFINI_OPS_API void Run(const Handle& handle, Span<const void*> inputs,
                          void* result) const;

 private:
  struct Place {
    Tensor layout;
    std::size_t parameter;
    std::size_t slot;
    bool may_be_result;
  };

  // Whether the kernel, which was prepared for valid, disjoint tensors, also
  // serves these.
  bool Suits(Span<const void*> data) const;
  void Launch(void* stream, void* workspace, Span<const void*> data) const;
  void InvokeOn(const Handle& handle, Span<const void*> data) const;

  const Operator& op_;
  std::vector<Argument> arguments_;  // With the tensors absent.
  std::vector<Place> tensors_;
  Kernel kernel_;
};

}  // namespace infini::ops

#endif  // EAGER_DISPATCH_PREPARED_CALL_H_
