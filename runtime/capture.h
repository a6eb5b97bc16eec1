#ifndef RUNTIME_CAPTURE_H_
#define RUNTIME_CAPTURE_H_

#include "infini/rt/runtime.h"

namespace infini::rt {

// For a stream that is being destroyed: invalidates its capture, if any, and
// leaves that. Other streams stay in it, so that their calls do not suddenly
// run.
void AbandonCapture(runtime::Stream stream);

}  // namespace infini::rt

#endif  // RUNTIME_CAPTURE_H_
