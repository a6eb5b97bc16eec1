// The table of quantised formats.
#include <algorithm>
#include <cctype>
#include <string>

#include "eager/core/blocks.h"
#include "eager/core/throw.h"
#include "infini/ops/quantization.h"

namespace infini::ops {
namespace {

template <typename Format>
constexpr FormatInfo Describe(WeightFormat format, const char* name) {
  return {format, name, Format::kSize, Format::kBytes};
}

constexpr FormatInfo kFormats[] = {
    Describe<blocks::Q8_0>(WeightFormat::kQ8_0, "q8_0"),
    Describe<blocks::Q4_0>(WeightFormat::kQ4_0, "q4_0"),
    Describe<blocks::Q4_1>(WeightFormat::kQ4_1, "q4_1"),
    Describe<blocks::Q5_0>(WeightFormat::kQ5_0, "q5_0"),
    Describe<blocks::Q5_1>(WeightFormat::kQ5_1, "q5_1"),
    Describe<blocks::Q4_K>(WeightFormat::kQ4_K, "q4_k"),
    Describe<blocks::Q5_K>(WeightFormat::kQ5_K, "q5_k"),
    Describe<blocks::Q6_K>(WeightFormat::kQ6_K, "q6_k"),
    Describe<blocks::IQ4_NL>(WeightFormat::kIQ4_NL, "iq4_nl"),
    Describe<blocks::IQ4_XS>(WeightFormat::kIQ4_XS, "iq4_xs"),
};

[[noreturn]] void ThrowUnknown(const std::string& format) {
  std::string names;
  for (const FormatInfo& info : kFormats)
    names += ToText(names.empty() ? "" : ", ", info.name);
  ThrowUnsupported("there is no quantised format ", format,
                   "; the formats are ", names);
}

}  // namespace

Span<FormatInfo> QuantizedFormats() { return {kFormats, std::size(kFormats)}; }

const FormatInfo& FindFormat(WeightFormat format) {
  for (const FormatInfo& info : kFormats) {
    if (info.format == format) return info;
  }
  ThrowUnknown(ToText(static_cast<int>(format)));
}

const FormatInfo& FindFormat(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const FormatInfo& info : kFormats) {
    if (std::ranges::equal(name, std::string_view(info.name), {}, lower))
      return info;
  }
  ThrowUnknown(ToText("'", name, "'"));
}

}  // namespace infini::ops
