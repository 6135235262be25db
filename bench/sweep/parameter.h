// A flag is declared once, and its parsing, limits, help and place in the results follow.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "bench/sweep/config.h"

namespace embcache::bench {

enum class Kind {
  // These take a list or a range, and so can be swept.
  kInteger,
  kBytes,
  kReal,
  kChoice,
  kSwitch,  // Alone it means true.
  // These take their text as it is.
  kText,
  kFiles,
};

struct Parameter {
  std::string name;  // With underscores.
  Kind kind;
  std::string fallback;  // The default as a user would type it; empty if there is none.
  std::string help;
  double min = 0;
  double max = 0x1p62;
  std::vector<std::string> choices;
};
using Parameters = std::vector<Parameter>;

// The flags that the user gave, by parameter name. Of a repeated flag the last counts, unless it
// takes files.
using Arguments = std::map<std::string, std::vector<std::string>, std::less<>>;

// "--a-b" for "a_b".
std::string flag_of(std::string_view name);

std::int64_t integer_in(const Parameter& parameter, std::string_view text);

// Empty unless the text is a size, such as 64MiB or 2GB.
std::optional<std::int64_t> parse_bytes(std::string_view text);

// The distinct values that the user gave, in order, or the default, or none.
std::vector<Value> values_of(const Parameter& parameter, const Arguments& arguments);

// The names of an enum's values.
template <typename T, std::size_t kCount>
struct Names {
  struct Entry {
    std::string_view name;
    T value;
  };
  std::array<Entry, kCount> entries;

  std::vector<std::string> all() const {
    std::vector<std::string> names;
    for (const Entry& entry : entries) names.emplace_back(entry.name);
    return names;
  }

  T operator[](std::string_view name) const {
    const auto entry = std::ranges::find(entries, name, &Entry::name);
    if (entry == entries.end()) throw std::logic_error("no value named " + std::string(name));
    return entry->value;
  }
};

}  // namespace embcache::bench
