#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bench/results/aligned.h"
#include "bench/results/sheets.h"
#include "profiling/analysis/text.h"

namespace embcache::bench {
namespace {

// The cell shows the unit.
std::string heading_for(std::string_view key) {
  if (key.ends_with("_ns")) key.remove_suffix(3);
  return replaced(key, '_', ' ');
}

std::string shown_cell(std::string_view key, const SheetCell& cell, const TextLayout& layout) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    return profiling::analysis::short_name(*text, layout.name_width);
  }
  if (const auto* real = std::get_if<double>(&cell)) {
    return key.ends_with("share") ? fmt::format("{:.1f}%", 100 * *real)
                                  : fmt::format("{:.2f}", *real);
  }
  const auto* whole = std::get_if<std::int64_t>(&cell);
  if (whole == nullptr) return "-";
  if (key.ends_with("bytes")) return byte_size(*whole);
  if (!key.ends_with("_ns")) return std::to_string(*whole);
  const bool is_rise = key.ends_with("delta_ns") && *whole > 0;
  return fmt::format("{}{}", is_rise ? "+" : "", profiling::analysis::duration_text(*whole));
}

void write_sheet_text(const Sheet& sheet, const TextLayout& layout, std::ostream& out) {
  std::vector<Cells> rows(std::min(sheet.size, layout.rows));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const SheetRow row = sheet.row(i);
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (column > 0 && std::holds_alternative<std::monostate>(row[column])) continue;
      const std::string& key = sheet.keys[column];
      rows[i].emplace_back(heading_for(key), shown_cell(key, row[column], layout));
    }
  }
  if (sheet.shape != Sheet::Shape::kList) {
    std::vector<std::string> parts;
    for (const auto& [heading, text] : rows[0])
      parts.push_back(fmt::format("{} {}", heading, text));
    out << fmt::format("{}: {}\n", sheet.title, joined(parts));
    return;
  }
  const std::size_t hidden = sheet.size - rows.size();
  out << '\n' << sheet.title << '\n';
  write_aligned(std::move(rows), out);
  if (hidden > 0) out << fmt::format("... and {} more; --top 0 shows all\n", hidden);
}

}  // namespace

void write_books_text(const std::vector<Book>& books, const TextLayout& layout, std::ostream& out) {
  for (const Book& book : books) {
    if (&book != &books.front()) out << '\n';
    out << "== " << printable(book.label) << '\n';
    for (const std::string& remark : book.remarks) {
      out << printable(remark) << '\n';
    }
    for (const Sheet& sheet : book.sheets) {
      if (!sheet.title.empty() && sheet.size > 0) write_sheet_text(sheet, layout, out);
    }
  }
}

}  // namespace embcache::bench
