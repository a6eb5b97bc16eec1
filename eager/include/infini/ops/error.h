#ifndef INFINI_OPS_ERROR_H_
#define INFINI_OPS_ERROR_H_

#include <stdexcept>
#include <string>
#include <string_view>

#include "infini/ops/export.h"

namespace infini::ops {

// `text` with escapes for its control characters, which could steer a terminal
// or forge a line.
INFINI_OPS_API std::string Printable(std::string_view text);

// A rejected call. Running out of memory is std::bad_alloc instead.
class INFINI_OPS_API Error : public std::invalid_argument {
 public:
  enum class Code {
    kInvalidArgument,
    kNotSupported,  // Valid, but not implemented or not built.
    kOutOfRange,    // An index, in the arguments or in a tensor's data.
  };

  // Messages quote names from users and files, so they are made printable.
  Error(Code code, const std::string& message)
      : std::invalid_argument(Printable(message)), code_(code) {}

  Code code() const { return code_; }

  // The same error, with `context` in front of the message.
  Error Within(const std::string& context) const {
    return {code_, context + ": " + what()};
  }

 private:
  Code code_;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_ERROR_H_
