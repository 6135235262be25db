#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/text_input.h"
#include "bench/workload/text/table_layout.h"
#include "bench/workload/text/text_record.h"

namespace embcache::bench {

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
  std::size_t header_width_ = kMaxColumns;
  std::size_t named_width_ = 0;  // Without the header's empty cells at the end.
  std::int64_t line_ = 0;
  std::int64_t next_line_ = 1;
  std::int64_t empty_rows_above_ = 0;
};

}  // namespace embcache::bench
