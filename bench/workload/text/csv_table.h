// CSV and TSV as people save them: records, separators, titles and headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/text_input.h"

namespace embcache::bench {

// One record of a CSV-like text: a line, or more where quotes hold a line end. Quotes are
// RFC 4180's.
class TextRecord {
 public:
  struct Dialect {
    char separator = '\t';
    // Many TSV files are written with no quoting at all. Then a quote that does not enclose its
    // cell is text.
    bool has_bare_quotes = false;
  };

  // Takes the first record of `text`, which is whole lines, at least one. False if that takes more
  // text, and `has_more` says that there is some.
  bool cut(std::string_view text, Dialect dialect, bool has_more);

  // Null unless the record is malformed, and then the rest means nothing.
  const char* error() const { return error_; }

  // Trimmed, and valid while the text is, until the next cut.
  const std::vector<std::string_view>& cells() const { return cells_; }
  std::size_t bytes() const { return at_; }
  std::int64_t lines() const { return lines_; }

 private:
  enum class Quote { kCell, kText, kUnfinished, kMalformed };

  Quote cut_quoted_cell(std::string_view text, Dialect dialect, bool has_more);
  std::string_view without_doubled_quotes(std::string_view inside);

  std::vector<std::string_view> cells_;
  std::deque<std::string> rewritten_;
  std::size_t at_ = 0;
  std::size_t line_end_ = 0;
  std::int64_t lines_ = 0;
  const char* error_ = nullptr;
};

// What the flags say of a table.
struct ExpectedTable {
  bool has_header = false;
  std::vector<std::string> names;  // Some of those in the header.
  std::size_t least_width = 1;
  bool uses_first_column = false;
  std::string encoding;
};

// Finds columns by name, without a search through all of them for each.
class ColumnNames {
 public:
  // The cells must outlive it. Those too long for any of `names`, as data may be, are left out.
  ColumnNames(const std::vector<std::string_view>& cells, const std::vector<std::string>& names);

  // The cells that are that name. Failing that, those that are whatever the case and the gaps
  // between words, and after the '#' that NumPy puts before a header.
  std::vector<std::size_t> places_of(std::string_view name) const;

 private:
  const std::vector<std::string_view>& cells_;
  std::unordered_multimap<std::string, std::size_t> places_;  // By their letters.
};

inline constexpr std::size_t kMaxRecordBytes = 128 << 20;

// The rows of a CSV-like file, as it streams by. The separator (tab, comma, semicolon or bar) comes
// from the content. Every row must have as many cells as the first.
class TextTable {
 public:
  // Throws UsageError, here and below, naming the file and the line.
  TextTable(std::string path, const ExpectedTable& expected);
  TextTable(const TextTable&) = delete;
  TextTable& operator=(const TextTable&) = delete;

  // Moves to the next row that has anything in it. False at the end.
  bool next();

  // Trimmed, and valid until the next move.
  const std::vector<std::string_view>& cells() const { return record_.cells(); }
  std::int64_t line() const { return line_; }
  const std::string& path() const { return path_; }

  // The rows of empty cells that the last move passed. A blank line is no row, unless the table has
  // one column.
  std::int64_t empty_rows_above() const { return empty_rows_above_; }

  bool has_title() const { return has_title_; }

  [[noreturn]] void refuse_line(std::string_view cause) const;

 private:
  // Whole lines.
  std::string_view unread() const { return {text_.data() + at_, lines_end_ - at_}; }

  void read_more(std::size_t bytes);
  bool cut_record();
  void check_width();

  std::string path_;
  TextInput input_;
  bool has_more_ = true;
  std::string text_;
  std::size_t at_ = 0;
  std::size_t lines_end_ = 0;

  bool has_header_;
  bool has_title_ = false;
  TextRecord::Dialect dialect_;
  TextRecord record_;
  std::int64_t rows_ = 0;
  std::size_t width_ = 0;
  std::size_t header_width_ = SIZE_MAX;
  std::size_t named_width_ = 0;  // Without the header's empty cells at the end.
  std::int64_t line_ = 0;
  std::int64_t next_line_ = 1;
  std::int64_t empty_rows_above_ = 0;
};

}  // namespace embcache::bench
