#include "bench/workload/text/columns.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace embcache::bench {

std::string Column::label() const {
  return name.empty() ? std::to_string(number) : in_quotes(name);
}

std::size_t Column::find_in(const TextTable& table) const {
  const std::vector<std::string_view>& cells = table.cells();
  if (name.empty()) {
    if (number <= cells.size()) return number - 1;
    table.refuse_line(fmt::format("there is no column {}; the line has {}", number, cells.size()));
  }
  for (const bool is_exact : {true, false}) {
    const auto matches = [&](std::string_view cell) {
      return is_exact ? cell == name : is_loosely_named(cell, name);
    };
    const auto count = std::ranges::count_if(cells, matches);
    if (count == 1) return std::ranges::find_if(cells, matches) - cells.begin();
    if (count > 1) {
      table.refuse_line(fmt::format("{} columns are named {}; give a number", count, label()));
    }
  }
  table.refuse_line(
      fmt::format("no column is named {}; the header has {}", label(), listed(cells)));
}

std::vector<Column> parse_columns(std::string_view flag, std::string_view text) {
  std::vector<Column> columns;
  for (const std::string_view item : split(text, ',')) {
    if (item.empty()) refuse("{}: {} has an empty entry", flag, in_quotes(text));
    const std::vector<std::string_view> ends = split(item, '-');
    const auto first = parse_number<std::size_t>(ends.front());
    const auto last = parse_number<std::size_t>(ends.back());
    if (!first || !last || ends.size() > 2) {
      columns.push_back({.name = std::string(item)});
      continue;
    }
    if (*first == 0 || *first > *last || *last > kMaxColumns - columns.size()) {
      refuse("{}: {} is not a column number or a rising range, from 1 to {}", flag, in_quotes(item),
             kMaxColumns);
    }
    for (std::size_t number = *first; number <= *last; ++number)
      columns.push_back({.number = number});
  }
  return columns;
}

}  // namespace embcache::bench
