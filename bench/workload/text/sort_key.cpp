#include "bench/workload/text/sort_key.h"

#include <cmath>
#include <ctime>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/text.h"

namespace embcache::bench {
namespace {

std::optional<SortKey> time_in(std::string_view cell) {
  std::string text(cell);
  if (text.size() > 10 && text[10] == 'T') text[10] = ' ';
  const char* at = text.c_str();
  std::tm time = {};
  const auto read = [&](const char* format) {
    const char* end = strptime(at, format, &time);
    if (end != nullptr) at = end;
    return end != nullptr;
  };
  // strptime would take 01-02-03 for the year 1.
  if (text.find_first_of("-/") != 4 || !read(text[4] == '-' ? "%Y-%m-%d" : "%Y/%m/%d")) {
    return std::nullopt;
  }
  double fraction = 0;
  if (read(" %H:%M") && read(":%S") && *at == '.') {
    at = std::from_chars(at, text.data() + text.size(), fraction).ptr;
  }
  const bool has_zone = read(" %z") || read(" UTC");
  if (*at != '\0') return std::nullopt;
  const long zone_seconds = time.tm_gmtoff;
  return SortKey{static_cast<long double>(timegm(&time) - zone_seconds) + fraction,
                 has_zone ? SortKey::Kind::kZonedTime : SortKey::Kind::kLocalTime};
}

}  // namespace

SortKey sort_key_of(std::string_view cell) {
  if (const auto whole = parse_number<std::int64_t>(cell))
    return {static_cast<long double>(*whole)};
  if (const auto real = parse_number<double>(cell); real && std::isfinite(*real)) {
    // From 12 digits on, Excel keeps six at most.
    if (*real >= 1e11 && cell.find("E+") <= std::string_view("1.23456").size()) {
      refuse(
          "cannot order by {}, which a spreadsheet has rounded; export the column again, as text",
          in_quotes(cell));
    }
    return {*real};
  }
  if (const auto time = time_in(cell)) return *time;
  refuse("cannot order by {}; use numbers, or times such as 2024-03-01 09:30:00", in_quotes(cell));
}

}  // namespace embcache::bench
