#include "runtime/gpu/kernel_sink.h"

#include <utility>

namespace infini::rt::gpu {
namespace {

thread_local KernelSink* sink = nullptr;
thread_local bool may_call_library = false;

}  // namespace

KernelSink*& CurrentKernelSink() { return sink; }

void MayCallLibrary() { may_call_library = true; }

bool TakeMayCallLibrary() { return std::exchange(may_call_library, false); }

}  // namespace infini::rt::gpu
