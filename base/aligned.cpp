#include "base/aligned.h"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <map>
#include <string_view>

namespace embcache {
namespace {

// A new heading goes after its row's previous one, so the columns keep each row's order.
std::vector<std::string> headings_of(const std::vector<Cells>& rows) {
  std::list<std::string> headings;
  std::map<std::string_view, std::list<std::string>::iterator> places;
  for (const Cells& row : rows) {
    auto next = headings.begin();
    for (const auto& [heading, text] : row) {
      const auto [place, is_new] = places.try_emplace(heading);
      if (is_new) place->second = headings.insert(next, heading);
      next = std::next(place->second);
    }
  }
  return {headings.begin(), headings.end()};
}

}  // namespace

void write_aligned(std::vector<Cells> rows, std::ostream& out) {
  if (rows.empty()) return;
  rows.emplace(rows.begin());
  const std::vector<std::string> headings = headings_of(rows);
  for (const std::string& heading : headings) rows[0].emplace_back(heading, heading);
  std::map<std::string, std::size_t> widths;
  for (const Cells& row : rows) {
    for (const auto& [heading, text] : row)
      widths[heading] = std::max(widths[heading], text.size());
  }

  for (const Cells& row : rows) {
    out << fmt::format("{:<{}}", row[0].second, widths[headings[0]]);
    const std::map<std::string_view, std::string_view> cells(row.begin(), row.end());
    for (auto heading = headings.begin() + 1; heading != headings.end(); ++heading) {
      const auto cell = cells.find(*heading);
      out << fmt::format("  {:>{}}", cell != cells.end() ? cell->second : "-", widths[*heading]);
    }
    out << '\n';
  }
}

}  // namespace embcache
