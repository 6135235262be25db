#include "base/json.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/text.h"
#include "base/text_input.h"

namespace embcache {
namespace {

// Copying a value recurses. The parser's own callback would make a long list quadratic.
bool is_nested_too_deeply(std::string_view text) {
  constexpr int kDeepest = 64;
  int depth = 0;
  const auto skip_to = [&](std::size_t found) { return std::min(found, text.size()); };
  for (std::size_t i = 0; i < text.size() && depth <= kDeepest; ++i) {
    const char letter = text[i];
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
    if (letter == '"') {
      while (++i < text.size() && text[i] != '"') i += text[i] == '\\' ? 1 : 0;
    } else if (letter == '/') {
      i = text.substr(i).starts_with("/*") ? skip_to(text.find("*/", i + 2)) + 1
                                           : skip_to(text.find_first_of("\r\n", i));
    }
  }
  return depth > kDeepest;
}

}  // namespace

Json json_of(const Fields& fields) {
  Json object = Json::object();
  for (const auto& field : fields) {
    std::visit([&](const auto& value) { object[field.first] = value; }, field.second);
  }
  return object;
}

std::string text_of(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string read_json_text(const std::string& file) {
  TextInput input(file);
  std::string text;
  try {
    while (input.append_to(text)) continue;
  } catch (const UsageError& error) {
    // Its advice is for request logs.
    const std::string_view cause = error.what();
    refuse("{} is not JSON: {}", file,
           cause.substr(0, std::min(cause.find(';'), cause.find(", so"))));
  }
  return text;
}

Json parse_json(std::string_view text, std::string_view origin) {
  if (trimmed(text).empty()) refuse("{} is empty", origin);
  if (is_nested_too_deeply(text)) refuse("{} is nested too deeply", origin);
  try {
    return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    // Between the library's tag, and its echo of the input.
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);
    refuse("{} is not JSON, or was cut short: {}", origin, cause.substr(0, cause.find("; last")));
  }
}

std::optional<JsonNode> JsonNode::find(std::string_view key) const {
  require(json_->is_object(), "an object");
  const auto found = json_->find(std::string(key));
  if (found == json_->end() || found->is_null()) return std::nullopt;
  return member(*found, key);
}

JsonNode JsonNode::at(std::string_view key) const {
  std::optional<JsonNode> found = find(key);
  if (!found) reject(fmt::format("has no \"{}\"", key));
  return *std::move(found);
}

std::vector<std::pair<std::string, JsonNode>> JsonNode::members() const {
  require(json_->is_object(), "an object");
  std::vector<std::pair<std::string, JsonNode>> members;
  for (auto item = json_->begin(); item != json_->end(); ++item) {
    if (!item->is_null()) members.emplace_back(item.key(), member(*item, item.key()));
  }
  return members;
}

std::vector<JsonNode> JsonNode::items() const {
  require(json_->is_array(), "a list");
  std::vector<JsonNode> items;
  for (const Json& item : *json_) {
    items.push_back(child(item, fmt::format("{}[{}]", place_, items.size())));
  }
  return items;
}

bool JsonNode::flag() const {
  require(json_->is_boolean(), "true or false");
  return json_->get<bool>();
}

std::int64_t JsonNode::count() const {
  require(json_->is_number_integer() && json_->get<std::int64_t>() >= 0, "a whole number from 0");
  return json_->get<std::int64_t>();
}

double JsonNode::number() const {
  require(json_->is_number(), "a number");
  return json_->get<double>();
}

const std::string& JsonNode::text() const {
  require(json_->is_string(), "text");
  return json_->get_ref<const std::string&>();
}

Value JsonNode::value() const {
  const auto is_list_of = [&](auto is_kind) {
    return json_->is_array() && std::all_of(json_->begin(), json_->end(), std::mem_fn(is_kind));
  };
  if (json_->is_boolean()) return flag();
  if (json_->is_number_integer()) return json_->get<std::int64_t>();
  if (json_->is_number()) return number();
  if (json_->is_string()) return text();
  if (is_list_of(&Json::is_number_integer)) return json_->get<std::vector<std::int64_t>>();
  require(is_list_of(&Json::is_string), "a number, text, or a list of one of them");
  return json_->get<std::vector<std::string>>();
}

void JsonNode::reject(std::string_view complaint) const {
  refuse("{}: {} {}", origin_, place_.empty() ? "the top level" : place_, complaint);
}

JsonNode JsonNode::child(const Json& json, std::string place) const {
  JsonNode node(json, origin_);
  node.place_ = std::move(place);
  return node;
}

JsonNode JsonNode::member(const Json& json, std::string_view key) const {
  return child(json, fmt::format("{}{}{}", place_, place_.empty() ? "" : ".", key));
}

void JsonNode::require(bool holds, std::string_view kind) const {
  if (!holds) reject(fmt::format("must be {}", kind));
}

}  // namespace embcache
