// The one JSON writer. nlohmann::json encodes every string and float, but its
// arrays and objects allocate in their noexcept destructor: running out of
// memory while building one would end the process, where we must throw. So
// arrays and objects are joined here, as text.
#ifndef GRAPH_INSPECT_JSON_TEXT_H_
#define GRAPH_INSPECT_JSON_TEXT_H_

#include <concepts>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace infini::ops::graph {

class JsonText;
using JsonList = std::vector<JsonText>;
using JsonObject = std::map<std::string, JsonText>;

// A finished value, null by default.
class JsonText {
 public:
  JsonText() = default;
  // NOLINTBEGIN(google-explicit-constructor): nested braces read as JSON does.
  template <std::integral Integer>
  JsonText(Integer number) : text_(std::to_string(number)) {}
  JsonText(bool truth) : text_(truth ? "true" : "false") {}
  JsonText(double number);
  // Throws unless it is UTF-8.
  template <std::convertible_to<std::string_view> String>
  JsonText(const String& string) : text_(Escape(string)) {}
  JsonText(const JsonList& items);
  JsonText(const JsonObject& members);
  // NOLINTEND(google-explicit-constructor)

  const std::string& text() const { return text_; }

 private:
  static std::string Escape(std::string_view string);

  std::string text_ = "null";
};

template <typename Range>
JsonText ListOf(const Range& items) {
  return JsonList(items.begin(), items.end());
}

}  // namespace infini::ops::graph

#endif  // GRAPH_INSPECT_JSON_TEXT_H_
