#include "bench/workload/text/table_layout.h"

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include "base/text.h"
#include "bench/workload/text/text_record.h"

namespace embcache::bench {
namespace {

constexpr std::string_view kSeparators = "\t;,|";
constexpr std::size_t kMostTitleLines = 30;
constexpr int kEvenLines = 20;

// A line as one separator cuts it.
struct LineShape {
  std::size_t bytes = 0;
  std::size_t cells = 0;  // None if it is malformed.
  std::size_t filled = 0;
  bool has_number = false;
  bool starts_with_number = false;
  bool has_names = false;   // All that are expected, and some are.
  bool is_caption = false;  // Words in the first cell, and nothing else.
  bool is_comment = false;
};

LineShape shape_of_line(std::string_view text, char separator,
                        const std::vector<std::string>& names = {}) {
  TextRecord record;
  record.cut(text, {separator, separator == '\t'}, /*has_more=*/false);
  if (record.error() != nullptr) return {.bytes = text.find('\n') + 1, .filled = 1};
  const std::vector<std::string_view>& cells = record.cells();
  const auto is_in_line = [&](const std::string& name) {
    return std::ranges::any_of(cells,
                               [&](std::string_view cell) { return is_loosely_named(cell, name); });
  };
  const auto is_number = [](std::string_view cell) {
    return parse_number<std::int64_t>(cell.substr(0, cell.find('.'))).has_value();
  };
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c >= 0x80; };
  const std::size_t filled = cells.size() - std::ranges::count(cells, std::string_view());
  return {.bytes = record.bytes(),
          .cells = cells.size(),
          .filled = filled,
          .has_number = std::ranges::any_of(cells, is_number),
          .starts_with_number = is_number(cells[0]),
          .has_names = !names.empty() && std::ranges::all_of(names, is_in_line),
          .is_caption = filled == 1 && std::ranges::any_of(cells[0], is_letter),
          .is_comment = cells[0].starts_with('#')};
}

bool cuts_evenly(std::string_view text, char separator) {
  std::size_t width = 0;
  for (int lines = 0; lines < kEvenLines && !text.empty();) {
    const LineShape line = shape_of_line(text, separator);
    text.remove_prefix(line.bytes);
    if (line.filled == 0) continue;
    if (lines++ == 0) width = line.cells;
    if (line.cells != width) return false;
  }
  return width > 1;
}

// Excel reads, and some programs write, a first line such as "sep=;".
std::optional<char> declared_separator(std::string_view line) {
  line = line.substr(0, line.find('\n'));
  for (const std::string_view mark : {"\xEF\xBB\xBF", "\""}) {
    if (line.starts_with(mark)) line.remove_prefix(mark.size());
  }
  if (line.size() < 5 || lower_case(line.substr(0, 4)) != "sep=") return std::nullopt;
  if (kSeparators.find(line[4]) == std::string_view::npos) return std::nullopt;
  if (line.find_first_not_of("\t;,|\" ", 4) != std::string_view::npos) return std::nullopt;
  return line[4];
}

// Tries the first lines in turn as the start of the table.
class LayoutSearch {
 public:
  LayoutSearch(std::string_view opening, const ExpectedTable& expected)
      : opening_(opening), expected_(expected), declared_(declared_separator(opening)) {
    std::size_t at = declared_ ? opening.find('\n') + 1 : 0;
    top_ = at;
    // A run of empty rows counts as one line, however long.
    for (bool was_empty = false; at < opening.size() && starts_.size() <= kMostTitleLines;
         at = opening.find('\n', at) + 1) {
      const bool is_empty = opening[opening.find_first_not_of("\t;,| ", at)] == '\n';
      if (!std::exchange(was_empty, is_empty) || !is_empty) starts_.push_back(at);
    }
  }

  TableLayout run() const {
    std::optional<TableLayout> plain;     // With no title.
    std::optional<TableLayout> narrow;    // At the name of one column, which a title may be too.
    std::optional<TableLayout> by_shape;  // At the first line of several cells.
    bool has_seen_wide = false;
    for (std::size_t line = 0; line < starts_.size(); ++line) {
      const char separator = separator_at(line);
      const LineShape shape = shape_at(line, separator);
      if (shape.filled == 0) continue;
      if (!plain) plain = {separator, expected_.has_header ? starts_[line] : top_};
      const std::vector<LineShape> above = lines_above(line, separator);
      const bool has_title = std::ranges::any_of(above, &LineShape::filled);
      const TableLayout here = has_title ? TableLayout{separator, starts_[line], true} : *plain;
      if (shape.has_names && (!has_title || is_header_below(above, shape))) {
        if (shape.filled > 1) return here;
        if (!narrow) narrow = here;
      }
      if (shape.filled > 1 && !std::exchange(has_seen_wide, true)) {
        if (has_title && is_table_below(above, shape) &&
            cuts_evenly(opening_.substr(starts_[line]), separator)) {
          by_shape = here;
        }
        if (expected_.names.empty()) break;
      }
    }
    return narrow.value_or(
        by_shape.value_or(plain.value_or(TableLayout{declared_.value_or('\t'), top_})));
  }

 private:
  LineShape shape_at(std::size_t line, char separator) const {
    return shape_of_line(opening_.substr(starts_[line]), separator, expected_.names);
  }

  std::vector<LineShape> lines_above(std::size_t line, char separator) const {
    std::vector<LineShape> above(line);
    for (std::size_t i = 0; i < line; ++i) {
      above[i] = shape_of_line(opening_.substr(starts_[i], starts_[i + 1] - starts_[i]), separator);
    }
    return above;
  }

  // The first that finds the names, then cuts the next lines evenly, then cuts this line at all.
  char separator_at(std::size_t line) const {
    if (declared_) return *declared_;
    char best = kSeparators[0];
    int best_score = 0;
    for (const char separator : kSeparators) {
      const LineShape shape = shape_at(line, separator);
      int score = shape.has_names ? 4 : 0;
      if (shape.cells > 1) score += cuts_evenly(opening_.substr(starts_[line]), separator) ? 3 : 2;
      // A header that is malformed under its separator is better told so than taken as one cell.
      if (shape.cells == 0 && text_of(line).find(separator) != std::string_view::npos) score += 1;
      if (score <= best_score) continue;
      best = separator;
      best_score = score;
    }
    return best;
  }

  std::string_view text_of(std::size_t line) const {
    return opening_.substr(starts_[line], opening_.find('\n', starts_[line]) - starts_[line]);
  }

  // A mistyped name may match a cell of the data, so the lines above must not look like a table.
  static bool is_header_below(const std::vector<LineShape>& above, const LineShape& header) {
    const auto is_narrower = [&](const LineShape& line) {
      return line.is_comment || line.filled < std::max<std::size_t>(header.filled, 2);
    };
    if (std::ranges::all_of(above, is_narrower)) return true;
    return header.filled > 1 && !header.has_number &&
           (is_narrower(above.back()) || above.back().cells != header.cells);
  }

  // With no name to go by, a title must be something that the first line could not be.
  bool is_table_below(const std::vector<LineShape>& above, const LineShape& first) const {
    return std::ranges::all_of(above, [&](const LineShape& line) {
      if (line.filled == 0) return true;
      if (!line.is_caption) return false;
      if (expected_.has_header) return !first.has_number;
      if (first.starts_with_number && !expected_.uses_first_column) return true;
      return line.cells < (line.is_comment ? first.cells : expected_.least_width);
    });
  }

  std::string_view opening_;
  const ExpectedTable& expected_;
  std::optional<char> declared_;
  std::size_t top_ = 0;
  std::vector<std::size_t> starts_;
};

}  // namespace

TableLayout layout_of(std::string_view opening, const ExpectedTable& expected) {
  return LayoutSearch(opening, expected).run();
}

bool is_loosely_named(std::string_view cell, std::string_view name) {
  const auto letters_of = [](std::string_view text) {
    std::string letters = lower_case(text.substr(text.starts_with('#') ? 1 : 0));
    std::erase_if(letters, [](char c) { return c == ' ' || c == '_'; });
    return letters;
  };
  // The first test spares the long cells of data.
  if (cell.empty() || cell.size() > 2 * name.size() + 2) return false;
  return letters_of(cell) == letters_of(name);
}

}  // namespace embcache::bench
