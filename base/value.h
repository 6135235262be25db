// Named values, for what ends up as JSON. They spare their users the JSON library's header.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace embcache {

using Value = std::variant<bool, std::int64_t, double, std::string, std::vector<std::int64_t>,
                           std::vector<std::string>>;
using Fields = std::vector<std::pair<std::string, Value>>;

// Null unless there is a field of that name and type.
template <typename T>
const T* find_field(const Fields& fields, std::string_view name) {
  for (const auto& [key, value] : fields) {
    if (key == name) return std::get_if<T>(&value);
  }
  return nullptr;
}

}  // namespace embcache
