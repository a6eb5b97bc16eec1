// Converts the parameters of the generated C functions to Arguments.
#ifndef CAPI_ARGUMENTS_H_
#define CAPI_ARGUMENTS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "capi/objects.h"
#include "eager/core/call.h"

namespace infini::ops::capi {

template <typename T>
Argument CArgument(const char* /*name*/, T value) {
  return ToArgument(value);
}

inline Argument CArgument(const char* name, InfiniOpsTensor tensor) {
  return &ViewOf(name, tensor);
}

inline Argument CArgument(const char* name, const char* text) {
  return std::string_view(&Deref(name, text));
}

inline Argument CArgument(const char* name, InfiniOpsDataType data_type) {
  return ToDataType(name, data_type);
}

inline Argument ListArgument(const char* name, const std::int64_t* values,
                             std::size_t count,
                             std::vector<Tensor>& /*views*/) {
  if (count > 0) Deref(name, values);
  return Span<std::int64_t>(values, count);
}

// `views` holds the list for as long as the argument is in use.
inline Argument ListArgument(const char* name, const InfiniOpsTensor* tensors,
                             std::size_t count, std::vector<Tensor>& views) {
  if (count > 0) Deref(name, tensors);
  for (std::size_t i = 0; i < count; ++i) {
    views.push_back(
        ViewOf((std::string(name) + '[' + std::to_string(i) + ']').c_str(),
               tensors[i]));
  }
  return Span<Tensor>(views);
}

// Records a call whose config has symbolic arguments.
void InvokeSymbolic(InfiniOpsHandle handle,
                    const InfiniOpsConfigPrivate& config, const Operator& op,
                    Span<Argument> arguments);

// The body of a generated function. `convert(views)` returns the arguments.
template <typename Convert>
InfiniOpsStatus CallOperator(InfiniOpsHandle handle, InfiniOpsConfig config,
                             const Operator& op, const Convert& convert) {
  return GuardOn(handle, [&] {
    std::vector<Tensor> views;
    const auto arguments = [&] {
      try {
        return convert(views);
      } catch (const Error& error) {
        // Here the argument's name must come first.
        Throw(error.code(), error.what(), " (in ", op.name, ")");
      }
    }();
    if (config != nullptr && !config->symbolic.empty())
      return InvokeSymbolic(handle, *config, op, arguments);
    Invoke(HandleOf(handle), ConfigOf(config), op, arguments);
  });
}

}  // namespace infini::ops::capi

#endif  // CAPI_ARGUMENTS_H_
