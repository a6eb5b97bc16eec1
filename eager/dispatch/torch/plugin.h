// All that the library and its PyTorch plug-in know of each other. They are
// built together, so this is no public interface.
#ifndef EAGER_DISPATCH_TORCH_PLUGIN_H_
#define EAGER_DISPATCH_TORCH_PLUGIN_H_

#include "eager/dispatch/foreign.h"

// A CPU kernel for a built-in operator, for the caller to own. Null if ATen has
// no such operator. Its Check adds to the operator's own.
extern "C" [[gnu::visibility("default")]] const infini::ops::ForeignKernel*
infiniOpsNewTorchKernel(const infini::ops::Operator& op);

#endif  // EAGER_DISPATCH_TORCH_PLUGIN_H_
