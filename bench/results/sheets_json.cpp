#include <utility>

#include "base/json.h"
#include "bench/results/sheets.h"

namespace embcache::bench {
namespace {

std::string row_as_json(const Sheet& sheet, std::size_t index) {
  const SheetRow row = sheet.row(index);
  Json object = Json::object();
  for (std::size_t column = 0; column < row.size(); ++column) {
    const std::string& key = sheet.keys[column];
    if (const auto* whole = std::get_if<std::int64_t>(&row[column])) object[key] = *whole;
    if (const auto* real = std::get_if<double>(&row[column])) object[key] = *real;
    if (const auto* text = std::get_if<std::string>(&row[column])) object[key] = *text;
  }
  return text_of(object);
}

// A row at a time: as one JSON value, a large trace's rows would outweigh the trace.
void write_sheet_json(const Sheet& sheet, std::ostream& out) {
  if (sheet.shape == Sheet::Shape::kSummary) {
    const std::string object = row_as_json(sheet, 0);
    out << std::string_view(object).substr(1, object.size() - 2);
    return;
  }
  out << '"' << sheet.name << "\": ";
  if (sheet.shape == Sheet::Shape::kRecord) {
    out << row_as_json(sheet, 0);
    return;
  }
  out << '[';
  for (std::size_t i = 0; i < sheet.size; ++i) {
    out << (i > 0 ? ",\n      " : "\n      ") << row_as_json(sheet, i);
  }
  out << ']';
}

}  // namespace

void write_books_json(const std::vector<Book>& books, std::string_view key, std::ostream& out) {
  out << R"({"schema_version": 1, ")" << key << "\": [";
  for (const Book& book : books) {
    out << (&book == &books.front() ? "\n  {" : ",\n  {");
    const char* separator = "\n    ";
    for (const Sheet& sheet : book.sheets) {
      out << std::exchange(separator, ",\n    ");
      write_sheet_json(sheet, out);
    }
    out << "\n  }";
  }
  out << "\n]}\n";
}

}  // namespace embcache::bench
