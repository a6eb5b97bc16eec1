// With INFINI_VERIFY_LIBRARIES set, the first eager call that a vendor's
// library serves at some layouts is also run by our own kernel, and the two
// must agree.
#ifndef EAGER_DISPATCH_VERIFY_LIBRARY_H_
#define EAGER_DISPATCH_VERIFY_LIBRARY_H_

#include "eager/core/call.h"

namespace infini::ops {

// Call it before `call` runs. It writes none of the call's tensors. Throws if
// the results differ by more than rounding.
void VerifyIfFirstUse(const Handle& handle, const Call& call,
                      const char* library);

}  // namespace infini::ops

#endif  // EAGER_DISPATCH_VERIFY_LIBRARY_H_
