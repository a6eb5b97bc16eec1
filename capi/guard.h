// The boundary of the C interface: no exception crosses it.
#ifndef CAPI_GUARD_H_
#define CAPI_GUARD_H_

#include <string_view>
#include <type_traits>

#include "eager/core/throw.h"
#include "infini/c_types.h"

namespace infini::ops::capi {

// The calling thread's message, and the three functions that set it.
std::string_view LastError() noexcept;
InfiniOpsStatus Succeed() noexcept;
InfiniOpsStatus Fail(InfiniOpsStatus status, std::string_view text) noexcept;
InfiniOpsStatus FailWithCurrentException() noexcept;

template <typename Work>
InfiniOpsStatus Guard(const Work& work) noexcept {
  try {
    work();
  } catch (...) {
    return FailWithCurrentException();
  }
  return Succeed();
}

template <typename T>
T& Deref(const char* name, T* pointer) {
  if (pointer == nullptr) ThrowInvalid(name, " is NULL");
  return *pointer;
}

// Dereferences a C argument, or throws an error that names it.
#define INFINI_DEREF(pointer) ::infini::ops::capi::Deref(#pointer, pointer)

}  // namespace infini::ops::capi

#endif  // CAPI_GUARD_H_
