// Throwing an Error whose message is made of text, numbers, shapes and dtypes.
#ifndef EAGER_CORE_THROW_H_
#define EAGER_CORE_THROW_H_

#include <cstddef>
#include <cstdint>
#include <sstream>
#include <string>

#include "infini/ops/error.h"
#include "infini/ops/scalar.h"
#include "infini/ops/types.h"

namespace infini::ops {

template <typename T>
void Print(std::ostream& out, const T& part) {
  out << part;
}

inline void Print(std::ostream& out, DataType dtype) {
  out << rt::kDataTypeToDesc.at(dtype);
}

inline void Print(std::ostream& out, const Device& device) {
  out << device.ToString();
}

inline void Print(std::ostream& out, const Scalar& scalar) {
  scalar.Visit([&](auto value) { out << value; });
}

template <typename T>
void Print(std::ostream& out, const Span<T>& values) {
  out << '[';
  for (std::size_t i = 0; i < values.size(); ++i)
    out << (i > 0 ? ", " : "") << values[i];
  out << ']';
}

template <typename T>
void Print(std::ostream& out, const SmallVector<T>& values) {
  Print(out, Span<T>(values));
}

template <typename... Parts>
std::string ToText(const Parts&... parts) {
  std::ostringstream text;
  text.exceptions(std::ios::badbit);  // Else a lack of memory cuts it short.
  (Print(text, parts), ...);
  return text.str();
}

// By value, so that the callers' variables can stay in registers.
// NOLINTBEGIN(performance-unnecessary-value-param)
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Throw(Error::Code code,
                                                  Parts... parts) {
  throw Error(code, ToText(parts...));
}

template <typename... Parts>
[[noreturn]] void ThrowInvalid(Parts... parts) {
  Throw(Error::Code::kInvalidArgument, parts...);
}

template <typename... Parts>
[[noreturn]] void ThrowUnsupported(Parts... parts) {
  Throw(Error::Code::kNotSupported, parts...);
}
// NOLINTEND(performance-unnecessary-value-param)

// Runs `work`, and prefixes the message of any Error with `name`.
template <typename Work>
decltype(auto) WithErrorContext(const char* name, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.Within(name);
  }
}

// Throws unless `index` is in [0, limit).
inline void RequireIndex(const char* name, std::int64_t index,
                         std::size_t limit) {
  if (static_cast<std::size_t>(index) < limit) return;
  Throw(Error::Code::kOutOfRange, name, " holds ", index,
        ", which is outside [0, ", limit, ")");
}

}  // namespace infini::ops

#endif  // EAGER_CORE_THROW_H_
