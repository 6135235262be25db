#include "bench/spec/config.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace embcache::bench {
namespace {

auto find(auto& fields, std::string_view name) {
  return std::ranges::find(fields, name, &Fields::value_type::first);
}

}  // namespace

bool Config::has(std::string_view name) const { return find(fields_, name) != fields_.end(); }

const Value& Config::at(std::string_view name) const {
  const auto field = find(fields_, name);
  if (field == fields_.end()) throw std::logic_error("no parameter " + std::string(name));
  return field->second;
}

void Config::set(std::string_view name, Value value) {
  if (const auto field = find(fields_, name); field != fields_.end()) {
    field->second = std::move(value);
  } else {
    fields_.emplace_back(name, std::move(value));
  }
}

void Config::set_default(std::string_view name, Value value) {
  if (!has(name)) set(name, std::move(value));
}

void Config::erase(std::string_view name) {
  std::erase_if(fields_, [&](const auto& field) { return field.first == name; });
}

}  // namespace embcache::bench
