// The emulated vendor's stack of contexts. See runtime/gpu/vendor.h.
#ifndef TESTS_EMULATED_VENDOR_CONTEXT_H_
#define TESTS_EMULATED_VENDOR_CONTEXT_H_

#include "tests/emulated/runtime_api.h"

namespace infini::rt::gpu {

inline bool HasContext() { return emuHasContext(); }
inline auto PushDevice(int index) { return emuPushContext(index); }
inline auto PopDevice(int /*previous*/) { return emuPopContext(); }

}  // namespace infini::rt::gpu

#endif  // TESTS_EMULATED_VENDOR_CONTEXT_H_
