#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bench/results/sheets.h"
#include "profiling/analysis/text.h"

namespace embcache::bench {

std::string csv_field(const SheetCell& cell) {
  if (const auto* whole = std::get_if<std::int64_t>(&cell)) return std::to_string(*whole);
  if (const auto* real = std::get_if<double>(&cell)) return fmt::format("{}", *real);
  const auto* raw = std::get_if<std::string>(&cell);
  if (raw == nullptr) return "";
  const std::string text = printable(*raw);
  // A spreadsheet runs such text as a formula, in quotes or not.
  std::string field = trimmed(text).find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field + '"';
}

void write_books_csv(const std::vector<Book>& books, std::ostream& out) {
  std::vector<std::string> header = {"source", "table", "name"};
  const auto column_of = [&](const std::string& key) -> std::size_t {
    return std::ranges::find(header, key) - header.begin();
  };
  for (const Book& book : books) {
    for (const Sheet& sheet : book.sheets) {
      for (const std::string& key : sheet.keys) {
        if (column_of(key) == header.size()) header.push_back(key);
      }
    }
  }
  out << joined(header, ",") << '\n';
  for (const Book& book : books) {
    for (const Sheet& sheet : book.sheets) {
      std::vector<std::string> fields = {csv_field(book.label), sheet.name};
      fields.resize(header.size());
      for (std::size_t i = 0; i < sheet.size; ++i) {
        const SheetRow row = sheet.row(i);
        for (std::size_t column = 0; column < row.size(); ++column) {
          fields[column_of(sheet.keys[column])] = csv_field(row[column]);
        }
        out << joined(fields, ",") << '\n';
      }
    }
  }
}

}  // namespace embcache::bench
