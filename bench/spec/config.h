#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/value.h"

namespace embcache::bench {

// Values under their flags' names, with underscores: what a result stores of its spec. Code that
// runs a configuration takes the spec, and never reads this.
class Config {
 public:
  bool has(std::string_view name) const;
  const Value& at(std::string_view name) const;

  std::int64_t integer(std::string_view name) const { return std::get<std::int64_t>(at(name)); }
  double real(std::string_view name) const { return std::get<double>(at(name)); }
  bool is_on(std::string_view name) const { return has(name) && std::get<bool>(at(name)); }
  const std::string& text(std::string_view name) const { return std::get<std::string>(at(name)); }

  void set(std::string_view name, Value value);
  void set_default(std::string_view name, Value value);
  void erase(std::string_view name);

  const Fields& fields() const { return fields_; }
  bool operator==(const Config&) const = default;

 private:
  Fields fields_;
};

}  // namespace embcache::bench
