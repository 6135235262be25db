#include "bench/workload/text/csv_table.h"

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "bench/workload/text/column_store.h"
#include "bench/workload/text/csv_table.h"

namespace embcache::bench {

bool TextRecord::cut(std::string_view text, Dialect dialect, bool has_more) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  cells_.clear();
  if (!rewritten_.empty()) rewritten_.clear();
  error_ = nullptr;
  lines_ = 1;
  // On any line, since files get joined.
  at_ = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  line_end_ = text.find('\n');
  do {
    if (cells_.size() == kMaxColumns) {
      error_ = "the line has more than a million columns";
      return true;
    }
    while (text[at_] == ' ') ++at_;
    if (text[at_] == '"') {
      const Quote quote = cut_quoted_cell(text, dialect, has_more);
      if (quote == Quote::kCell) continue;
      if (quote != Quote::kText) return quote == Quote::kMalformed;
    }
    std::string_view cell(text.data() + at_, line_end_ - at_);
    cell = cell.substr(0, cell.find(dialect.separator));
    at_ += cell.size();
    while (cell.ends_with(' ')) cell.remove_suffix(1);
    cells_.push_back(cell);
  } while (at_++ != line_end_);
  return true;
}

// For a cell, stops at the separator or the end of the line.
TextRecord::Quote TextRecord::cut_quoted_cell(std::string_view text, Dialect dialect,
                                              bool has_more) {
  // A bare quote must not make us hold the rest of the file.
  constexpr std::size_t kBareQuoteReach = 64 << 10;
  constexpr std::size_t kNone = std::string_view::npos;
  const std::string_view reach =
      dialect.has_bare_quotes ? text.substr(0, line_end_ + kBareQuoteReach) : text;
  const std::size_t start = at_ + 1;
  std::size_t close = reach.find('"', start);
  while (close != kNone && text[close + 1] == '"') close = reach.find('"', close + 2);
  if (close == kNone && has_more && reach.size() == text.size()) return Quote::kUnfinished;

  const std::size_t after = close != kNone ? text.find_first_not_of(' ', close + 1) : kNone;
  if (after == kNone || (text[after] != dialect.separator && text[after] != '\n')) {
    if (dialect.has_bare_quotes) return Quote::kText;
    error_ = after == kNone ? "a quote is never closed" : "text follows a closing quote";
    return Quote::kMalformed;
  }
  const std::string_view inside = text.substr(start, close - start);
  if (close > line_end_) {
    if (dialect.separator == '\t' && inside.find('\t', line_end_ - start) != kNone) {
      error_ = "a quote opens here and takes in the next lines' columns; remove or double it";
      return Quote::kMalformed;
    }
    lines_ += std::ranges::count(inside, '\n');
    line_end_ = text.find('\n', close);
  }
  at_ = after;
  cells_.push_back(trimmed(without_doubled_quotes(inside)));
  return Quote::kCell;
}

std::string_view TextRecord::without_doubled_quotes(std::string_view inside) {
  if (inside.find('"') == std::string_view::npos) return inside;
  std::string& cell = rewritten_.emplace_back();
  for (std::size_t at = 0; at < inside.size(); at += inside[at] == '"' ? 2 : 1) cell += inside[at];
  return cell;
}

namespace {

constexpr std::string_view kSeparators = "\t;,|";
constexpr std::size_t kMostTitleLines = 30;
constexpr int kEvenLines = 20;

std::string letters_of(std::string_view name) {
  std::string letters = lower_case(name.substr(name.starts_with('#') ? 1 : 0));
  std::erase_if(letters, [](char c) { return c == ' ' || c == '_'; });
  return letters;
}

std::size_t longest_spelling_of(std::string_view name) { return 2 * name.size() + 2; }

struct TableLayout {
  char separator = '\t';
  std::size_t start = 0;  // Of the table, below any title or Excel's "sep=" line.
  bool has_title = false;
};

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
  const ColumnNames header(cells, names);
  const auto is_in_line = [&](const std::string& name) { return !header.places_of(name).empty(); };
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

// Tries the first lines in turn as the start of the table. `opening` is those lines, whole.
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

ColumnNames::ColumnNames(const std::vector<std::string_view>& cells,
                         const std::vector<std::string>& names)
    : cells_(cells) {
  std::size_t longest = 0;
  for (const std::string& name : names) longest = std::max(longest, longest_spelling_of(name));
  for (std::size_t place = 0; place < cells.size(); ++place) {
    const std::string_view cell = cells[place];
    if (!cell.empty() && cell.size() <= longest) places_.emplace(letters_of(cell), place);
  }
}

std::vector<std::size_t> ColumnNames::places_of(std::string_view name) const {
  std::vector<std::size_t> exact;
  std::vector<std::size_t> loose;
  for (auto [entry, end] = places_.equal_range(letters_of(name)); entry != end; ++entry) {
    const std::string_view cell = cells_[entry->second];
    if (cell.size() > longest_spelling_of(name)) continue;
    (cell == name ? exact : loose).push_back(entry->second);
  }
  return exact.empty() ? loose : exact;
}

namespace {

// Up to the last cell that is not empty.
std::size_t filled_width(const std::vector<std::string_view>& cells) {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

}  // namespace

TextTable::TextTable(std::string path, const ExpectedTable& expected)
    : path_(std::move(path)), input_(path_, expected.encoding), has_header_(expected.has_header) {
  constexpr std::size_t kOpeningBytes = 256 << 10;
  read_more(kOpeningBytes);
  const TableLayout layout = LayoutSearch(unread(), expected).run();
  dialect_.separator = layout.separator;
  has_title_ = layout.has_title;
  next_line_ += std::ranges::count(unread().substr(0, layout.start), '\n');
  at_ = layout.start;
}

// Until that many bytes more are in, and a line more has ended.
void TextTable::read_more(std::size_t bytes) {
  text_.erase(0, at_);
  lines_end_ -= std::exchange(at_, 0);
  const std::size_t old_end = lines_end_;
  const std::size_t wanted = std::min(text_.size() + bytes, kMaxRecordBytes);
  while (has_more_ && (text_.size() < wanted || lines_end_ == old_end)) {
    const std::size_t old_size = text_.size();
    if (old_size > kMaxRecordBytes) {
      line_ = next_line_;
      refuse_line(fmt::format("{} within the {} that a row may have",
                              old_end > 0 ? "a quote is not closed" : "the line does not end",
                              byte_size(kMaxRecordBytes)));
    }
    try {
      has_more_ = input_.append_to(text_);
    } catch (const UsageError& error) {
      line_ = next_line_ + std::ranges::count(text_, '\n');
      refuse_line(error.what());
    }
    const std::size_t last = std::string_view(text_).substr(old_size).rfind('\n');
    if (last != std::string_view::npos) lines_end_ = old_size + last + 1;
  }
}

bool TextTable::cut_record() {
  // Doubling keeps the cost of cutting a long record again linear.
  while (unread().empty() || !record_.cut(unread(), dialect_, has_more_)) {
    if (!has_more_) return false;
    read_more(unread().size());
  }
  line_ = next_line_;
  if (record_.error() != nullptr) refuse_line(record_.error());
  next_line_ += record_.lines();
  at_ += record_.bytes();
  return true;
}

bool TextTable::next() {
  for (empty_rows_above_ = 0; cut_record();) {
    if (filled_width(cells()) > 0) {
      check_width();
      return true;
    }
    if (cells().size() > 1 || width_ == 1) ++empty_rows_above_;
  }
  return false;
}

void TextTable::check_width() {
  const std::size_t width = cells().size();
  if (++rows_ == 1) {
    width_ = width;
    dialect_.has_bare_quotes = dialect_.separator == '\t' && width > 1;
    if (has_header_) header_width_ = width;
    named_width_ = filled_width(cells());
  }
  // Some programs end the header with a separator and not the rows, or the reverse.
  if (rows_ == 2 && has_header_ && width >= named_width_) width_ = width;
  const bool overflows = width > header_width_ && filled_width(cells()) > header_width_;
  if (width == width_ && !overflows) return;
  const bool has_open_list = std::ranges::any_of(
      cells(), [](std::string_view cell) { return cell.starts_with('[') && !cell.ends_with(']'); });
  refuse_line(fmt::format("there are {} columns here, but {} {}{}", width,
                          overflows ? header_width_ : width_,
                          overflows ? "in the header" : "in the lines above",
                          has_open_list ? "; a list with commas needs quotes" : ""));
}

void TextTable::refuse_line(std::string_view cause) const {
  refuse("{}:{}: {}", path_, line_, cause);
}

}  // namespace embcache::bench
