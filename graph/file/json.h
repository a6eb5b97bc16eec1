// Reading untrusted JSON. Whatever does not match throws.
#ifndef GRAPH_FILE_JSON_H_
#define GRAPH_FILE_JSON_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "infini/ops/scalar.h"

namespace infini::ops::graph {

// A part of a document, which must outlive it.
class Field {
 public:
  enum class Type { kNull, kBool, kNumber, kText, kList, kObject };

  Field(const nlohmann::json& json, std::string_view key)
      : json_(&json), key_(key) {}

  Type type() const;
  // Its own, or that of the list that it is in.
  std::string_view key() const { return key_; }

  bool Bool() const;
  Scalar Number() const;
  std::int64_t Integer() const;
  // From 0 to `most`.
  std::size_t Count(std::size_t most) const;
  const std::string& Text() const;
  std::vector<Field> List(std::size_t most = SIZE_MAX) const;

  // Of an object.
  std::vector<Field> Members() const;
  std::optional<Field> Find(std::string_view key) const;
  Field operator[](std::string_view key) const;
  // Another key could carry a meaning that this version would miss.
  void AllowOnly(std::initializer_list<std::string_view> keys) const;

  [[noreturn]] void Expect(std::string_view what) const;

 private:
  const nlohmann::json* json_;
  std::string_view key_;
};

class Document {
 public:
  static constexpr std::size_t kMaxDepth = 256;

  // `name` stands for the whole in messages.
  Document(std::string_view text, const char* name);

  Field root() const { return {*json_, name_}; }

 private:
  std::shared_ptr<const nlohmann::json> json_;
  const char* name_;
};

// A file's text, made short and printable for a message.
std::string Quote(std::string_view text);

}  // namespace infini::ops::graph

#endif  // GRAPH_FILE_JSON_H_
