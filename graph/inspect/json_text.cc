#include "graph/inspect/json_text.h"

#include <nlohmann/json.hpp>

#include "eager/core/throw.h"

namespace infini::ops::graph {

JsonText::JsonText(double number) : text_(nlohmann::json(number).dump()) {}

JsonText::JsonText(const JsonList& items) : text_("[") {
  for (const JsonText& item : items) {
    if (text_.size() > 1) text_ += ',';
    text_ += item.text();
  }
  text_ += ']';
}

JsonText::JsonText(const JsonObject& members) : text_("{") {
  for (const auto& [key, member] : members) {
    if (text_.size() > 1) text_ += ',';
    text_.append(Escape(key)).append(":").append(member.text());
  }
  text_ += '}';
}

std::string JsonText::Escape(std::string_view string) {
  constexpr std::size_t kMaxQuoted = 80;
  const nlohmann::json json = string;
  try {
    return json.dump();
  } catch (const nlohmann::json::type_error&) {
    ThrowInvalid(
        "a name or a string argument is not UTF-8: ",
        nlohmann::json(string.substr(0, kMaxQuoted))
            .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }
}

}  // namespace infini::ops::graph
