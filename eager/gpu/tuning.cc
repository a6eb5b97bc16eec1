#include "eager/gpu/tuning.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "eager/core/throw.h"
#include "eager/gpu/tuning_table.h"
#include "runtime/gpu/vendor.h"

namespace infini::ops::gpu {
namespace {

constexpr std::string_view kAny = "*";

struct Row {
  std::string architecture;
  std::string knob;
  std::string sizes;
  int value = 0;
};

// Rows end at a newline or a semicolon.
void Parse(std::string text, const char* origin, std::vector<Row>& rows) {
  std::ranges::replace(text, ';', '\n');
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    Row row;
    std::string excess;
    if (!(words >> row.architecture)) continue;
    if (!(words >> row.knob >> row.sizes >> row.value) || words >> excess) {
      ThrowInvalid(origin, " has the row '", line,
                   "', but a row is ARCHITECTURE KNOB SIZES VALUE, such as "
                   "'nvidia-90 gemv.warps 2048,8192 4'");
    }
    rows.push_back(std::move(row));
  }
}

struct Settings {
  Settings() {
    if (const char* text = std::getenv("INFINI_TUNING"))
      Parse(text, "INFINI_TUNING", rows);
    Parse(std::string(kTuningTable), "the tuning table", rows);
    if (const char* path = std::getenv("INFINI_TUNING_LOG")) log = path;
  }

  std::vector<Row> rows;  // The first that fits wins.
  std::string log;
};

// Such as "nvidia-90". Not every vendor's devices have a version.
template <typename Properties>
std::string ArchitectureOf(const Properties& properties) {
  std::string name(rt::Device::StringFromType(rt::gpu::kDeviceType));
  if constexpr (requires { properties.major; })
    name += ToText('-', properties.major, properties.minor);
  return name;
}

std::string CurrentArchitecture() {
  thread_local std::map<int, std::string> known;  // Asking takes milliseconds.
  const int device = rt::gpu::CurrentDevice();
  std::string& name = known[device];
  if (name.empty()) {
    rt::gpu::DeviceProperties properties{};
    rt::gpu::Require(INFINI_VENDOR(GetDeviceProperties)(&properties, device));
    name = ArchitectureOf(properties);
  }
  return name;
}

template <typename Number>
std::string Joined(std::initializer_list<Number> numbers) {
  std::string text;
  for (const Number number : numbers)
    text.append(text.empty() ? "" : ",").append(std::to_string(number));
  return text.empty() ? "-" : text;
}

}  // namespace

int Tuned(std::string_view knob, std::initializer_list<std::size_t> sizes,
          std::initializer_list<int> choices) {
  static const auto* const kSettings = new Settings;
  const auto& [rows, log] = *kSettings;
  auto row = std::ranges::find(rows, knob, &Row::knob);
  if (row == rows.end() && log.empty()) return *choices.begin();

  const std::string architecture = CurrentArchitecture();
  const std::string joined_sizes = Joined(sizes);
  // A row may have outlived its value, which the kernel then cannot take.
  row = std::find_if(row, rows.end(), [&](const Row& other) {
    return other.knob == knob &&
           (other.architecture == kAny || other.architecture == architecture) &&
           (other.sizes == kAny || other.sizes == joined_sizes) &&
           std::ranges::count(choices, other.value) > 0;
  });
  const int value = row == rows.end() ? *choices.begin() : row->value;
  if (!log.empty()) {
    std::ofstream file(log, std::ios::app);
    file << ToText(architecture, ' ', knob, ' ', joined_sizes, ' ', value, ' ',
                   Joined(choices), '\n');
    if (!file.flush())
      ThrowInvalid("INFINI_TUNING_LOG is '", log, "', which cannot be written");
  }
  return value;
}

}  // namespace infini::ops::gpu
