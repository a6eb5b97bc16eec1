#include "infini/ops/error.h"

#include <cstddef>
#include <string>
#include <string_view>

namespace infini::ops {

std::string Printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  const auto byte_at = [&](std::size_t at) -> unsigned {
    return at < text.size() ? static_cast<unsigned char>(text[at]) : 0;
  };
  std::string printable;
  printable.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    // UTF-8 writes the controls U+0080 to U+009F as 0xc2 and their code.
    const bool is_c1 = byte_at(at) == 0xc2 && (byte_at(at + 1) & 0xe0) == 0x80;
    const unsigned code = byte_at(is_c1 ? ++at : at);
    if (code == '\n') {
      printable += "\\n";
    } else if (is_c1 || code < 0x20 || code == 0x7f) {
      printable += {'\\', 'x', kDigits[code >> 4], kDigits[code & 0xf]};
    } else {
      printable += text[at];
    }
  }
  return printable;
}

}  // namespace infini::ops
