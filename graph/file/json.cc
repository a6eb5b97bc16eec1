#include "graph/file/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "eager/core/throw.h"

namespace infini::ops::graph {
namespace {

using Json = nlohmann::json;

// The parser has no limit of its own, and our readers recurse.
bool IsTooDeep(std::string_view text) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char next = text[i];
    if (next == '"') {
      in_string = !in_string;
    } else if (in_string) {
      i += next == '\\' ? 1 : 0;
    } else if (next == '[' || next == '{') {
      if (++depth > Document::kMaxDepth) return true;
    } else if ((next == ']' || next == '}') && depth > 0) {
      --depth;
    }
  }
  return false;
}

// The library's destructor allocates, and so ends the process when memory is
// short, unless what it destroys is empty.
void Empty(Json& json) {
  if (!json.is_structured()) return;
  for (Json& member : json) Empty(member);
  json.clear();
}

// Json::parse would destroy a half-read value of its own, which is not empty.
bool ParseInto(Json& json, std::string_view text) {
  std::istringstream in{std::string(text)};
  try {
    in >> json;
  } catch (const Json::exception&) {
    return false;
  }
  return (in >> std::ws).eof();
}

}  // namespace

Field::Type Field::type() const {
  if (json_->is_boolean()) return Type::kBool;
  if (json_->is_number()) return Type::kNumber;
  if (json_->is_string()) return Type::kText;
  if (json_->is_array()) return Type::kList;
  return json_->is_object() ? Type::kObject : Type::kNull;
}

bool Field::Bool() const {
  if (!json_->is_boolean()) Expect("true or false");
  return json_->get<bool>();
}

Scalar Field::Number() const {
  if (!json_->is_number()) Expect("a number");
  if (json_->is_number_float()) return json_->get<double>();
  if (json_->is_number_unsigned() && json_->get<std::uint64_t>() > INT64_MAX)
    return json_->get<std::uint64_t>();
  return json_->get<std::int64_t>();
}

std::int64_t Field::Integer() const {
  const bool fits = json_->is_number_unsigned()
                        ? json_->get<std::uint64_t>() <= INT64_MAX
                        : json_->is_number_integer();
  if (!fits) Expect("a 64-bit integer");
  return json_->get<std::int64_t>();
}

std::size_t Field::Count(std::size_t most) const {
  if (!json_->is_number_unsigned() || json_->get<std::size_t>() > most)
    Expect(ToText("an integer from 0 to ", most));
  return json_->get<std::size_t>();
}

const std::string& Field::Text() const {
  if (!json_->is_string()) Expect("a string");
  return json_->get_ref<const std::string&>();
}

std::vector<Field> Field::List(std::size_t most) const {
  if (!json_->is_array()) Expect("a list");
  if (json_->size() > most) {
    ThrowInvalid(Quote(key_), " has ", json_->size(), " items; the limit is ",
                 most);
  }
  std::vector<Field> items;
  items.reserve(json_->size());
  for (const Json& item : *json_) items.emplace_back(item, key_);
  return items;
}

std::vector<Field> Field::Members() const {
  if (!json_->is_object()) Expect("an object");
  std::vector<Field> members;
  for (const auto& [key, member] : json_->get_ref<const Json::object_t&>())
    members.emplace_back(member, key);
  return members;
}

std::optional<Field> Field::Find(std::string_view key) const {
  if (!json_->is_object()) Expect("an object");
  const auto found = json_->find(key);
  if (found == json_->end()) return std::nullopt;
  return Field(*found, found.key());
}

Field Field::operator[](std::string_view key) const {
  const std::optional<Field> member = Find(key);
  if (!member) ThrowInvalid(Quote(key), " is missing");
  return *member;
}

void Field::AllowOnly(std::initializer_list<std::string_view> keys) const {
  for (const Field& member : Members()) {
    if (std::ranges::count(keys, member.key()) == 0)
      ThrowInvalid(Quote(member.key()),
                   " is not a key that this version knows");
  }
}

void Field::Expect(std::string_view what) const {
  const bool is_short = json_->is_primitive() && !json_->is_string();
  ThrowInvalid(Quote(key_), " holds ",
               is_short             ? json_->dump()
               : json_->is_string() ? Quote(Text())
                                    : ToText("an ", json_->type_name()),
               " where it needs ", what);
}

Document::Document(std::string_view text, const char* name) : name_(name) {
  if (IsTooDeep(text))
    ThrowInvalid("the JSON of the ", name, " nests deeper than ", kMaxDepth);
  const std::shared_ptr<Json> json(new Json, [](Json* done) {
    Empty(*done);
    delete done;
  });
  json_ = json;
  if (!ParseInto(*json, text))
    ThrowInvalid("the file is damaged: the JSON of the ", name,
                 " is not valid");
}

std::string Quote(std::string_view text) {
  constexpr std::size_t kMaxLength = 80;
  const std::string escaped =
      Json(text.substr(0, kMaxLength))
          .dump(-1, ' ', false, Json::error_handler_t::ignore);
  return ToText("'", escaped.substr(1, escaped.size() - 2),
                text.size() > kMaxLength ? "...'" : "'");
}

}  // namespace infini::ops::graph
