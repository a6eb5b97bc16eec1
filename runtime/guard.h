#ifndef RUNTIME_GUARD_H_
#define RUNTIME_GUARD_H_

#include <exception>
#include <new>

#include "infini/rt/recorder.h"
#include "infini/rt/runtime.h"

namespace infini::rt {

// Runs `work`, and turns what it throws into an error code.
template <typename Work>
runtime::Error Guard(const Work& work) {
  try {
    work();
    return runtime::kSuccess;
  } catch (const std::bad_alloc&) {
    return runtime::kErrorMemoryAllocation;
  } catch (const std::exception&) {
    return runtime::kErrorInvalidValue;
  }
}

// Passes `error` on. If it is one, a capture on `stream` is invalidated.
inline runtime::Error InvalidateOnError(runtime::Error error,
                                        runtime::Stream stream,
                                        const char* reason) {
  if (error == runtime::kSuccess) return error;
  if (auto recorder = FindRecorder(stream)) recorder->Invalidate(reason);
  return error;
}

}  // namespace infini::rt

#endif  // RUNTIME_GUARD_H_
