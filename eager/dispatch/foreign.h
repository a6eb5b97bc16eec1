// Running code from outside the library as a step of a kernel.
#ifndef EAGER_DISPATCH_FOREIGN_H_
#define EAGER_DISPATCH_FOREIGN_H_

#include "eager/core/call.h"

namespace infini::ops {

// For Parameter::mixed_axes: all but axis 0, whatever the rank.
inline constexpr int kAllButFirstAxis = -3;

// What a custom operator or a plug-in supplies. It may always fail, even after
// it has begun to write.
class ForeignKernel {
 public:
  // <infini/ops/custom.h> explains them.
  struct Traits {
    bool pure;
    bool strided;
    bool enqueues_only;
  };

  explicit ForeignKernel(Traits traits) : traits_(traits) {}
  ForeignKernel(const ForeignKernel&) = delete;
  ForeignKernel& operator=(const ForeignKernel&) = delete;
  virtual ~ForeignKernel() = default;

  const Traits& traits() const { return traits_; }

  virtual void Check(const Call& call, Results& results) const = 0;
  virtual void Run(const Handle& handle, Span<Argument> arguments) const = 0;

 private:
  Traits traits_;
};

// For a call whose operator has a ForeignKernel.
void PrepareForeign(const Call& call, Kernel& kernel);

// Steps know only addresses, but foreign code may keep a tensor, as a Python
// traceback does. While this lives, the tensors that such code gets on this
// thread name their storage among `storages`, so that it can be kept too.
class StorageScope {
 public:
  explicit StorageScope(Span<const Storage*> storages);
  StorageScope(const StorageScope&) = delete;
  StorageScope& operator=(const StorageScope&) = delete;
  ~StorageScope();

 private:
  Span<const Storage*> outer_;
};

}  // namespace infini::ops

#endif  // EAGER_DISPATCH_FOREIGN_H_
