// The format of CSV and TSV logs: which of their rows are samples.
#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "bench/workload/formats.h"
#include "bench/workload/text/column_store.h"
#include "bench/workload/text/csv_table.h"

namespace embcache::bench {
namespace {

// From the narrowest to the widest.
enum class Spelling { kDecimal, kHex, kWithDigits, kWord };

Spelling spelling_of(std::string_view cell) {
  const auto has = [&](bool (*is_of_kind)(unsigned char)) {
    return std::ranges::any_of(cell, is_of_kind);
  };
  if (!has([](unsigned char c) { return std::isalpha(c) != 0; })) return Spelling::kDecimal;
  if (!has([](unsigned char c) { return std::isalpha(c) != 0 && std::isxdigit(c) == 0; })) {
    return Spelling::kHex;
  }
  return has([](unsigned char c) { return std::isdigit(c) != 0; }) ? Spelling::kWithDigits
                                                                   : Spelling::kWord;
}

// Whether the first of these lines, of `width` cells each, reads like column names: it has a cell
// that is spelled more freely than any below it.
bool looks_like_header(std::span<const std::string_view> cells, std::size_t width) {
  const std::size_t end = std::min(cells.size(), 100 * width);
  for (std::size_t column = 0; column < width; ++column) {
    std::optional<Spelling> widest;
    for (std::size_t below = column + width; below < end; below += width) {
      if (cells[below].empty()) continue;
      widest = std::max(widest, std::optional(spelling_of(cells[below])));
    }
    if (widest && spelling_of(cells[column]) > *widest) return true;
  }
  return false;
}

// How many rows decide what a file's columns are like.
constexpr std::int64_t kOpeningRows = 100;

ExpectedTable expected_table(const LogOptions& options, const std::vector<Column>& columns) {
  ExpectedTable expected = {.encoding = options.encoding};
  for (const Column& column : columns) {
    if (!column.name.empty()) expected.names.push_back(column.name);
    expected.least_width = std::max(expected.least_width, column.number);
    expected.uses_first_column |= column.number == 1;
  }
  const bool has_names = !expected.names.empty();
  if (has_names && options.header == false) refuse("--header false needs columns by number");
  expected.has_header = options.header.value_or(has_names);
  return expected;
}

// In the table's current record, which is the header if the column is named.
std::size_t place_of(const Column& column, const TextTable& table, const ColumnNames& names) {
  const std::vector<std::string_view>& cells = table.cells();
  if (column.name.empty()) {
    if (column.number <= cells.size()) return column.number - 1;
    table.refuse_line(
        fmt::format("there is no column {}; the line has {}", column.number, cells.size()));
  }
  const std::vector<std::size_t> places = names.places_of(column.name);
  if (places.size() == 1) return places[0];
  if (places.size() > 1) {
    table.refuse_line(
        fmt::format("{} columns are named {}; give a number", places.size(), column.label()));
  }
  table.refuse_line(
      fmt::format("no column is named {}; the header has {}", column.label(), listed(cells)));
}

bool is_total_label(std::string_view cell) {
  constexpr std::array kLabels = {"total", "totals", "total:", "grand total", "sum", "subtotal"};
  if (cell.size() < 3 || cell.size() > 11 || cell[0] < 'A' || cell[2] < 'A') return false;
  return std::ranges::count(kLabels, lower_case(cell)) > 0;
}

// Tells a file's samples from its other rows.
class SampleFile {
 public:
  SampleFile(const std::string& path, const ExpectedTable& expected,
             const std::vector<Column>& columns, const Warn& warn)
      : table_(path, expected), warn_(warn) {
    if (!table_.next()) refuse("{} is empty", path);
    const ColumnNames names(table_.cells(), expected.names);
    for (const Column& column : columns) places_.push_back(place_of(column, table_, names));
    if (table_.has_title()) {
      warn(fmt::format("{}: the table starts at line {}; what is above is taken as a title", path,
                       table_.line()));
    }
    if (expected.has_header) header_.assign(table_.cells().begin(), table_.cells().end());
    always_filled_.resize(table_.cells().size());
    std::iota(always_filled_.begin(), always_filled_.end(), 0);
    for (const std::size_t place : places_) always_filled_[place] = kMaxColumns;
    cells_.resize(places_.size());
  }

  bool next() {
    // Without a header, the constructor has already moved to the first sample.
    if ((rows_ > 0 || !header_.empty()) && !table_.next()) {
      if (ends_in_total_) {
        refuse("{}:{}: the last row looks like a total, not a sample; remove it", table_.path(),
               last_line_);
      }
      return false;
    }
    const std::vector<std::string_view>& row = table_.cells();
    if (is_header(row)) table_.refuse_line("the header is repeated; give joined files one by one");
    for (std::size_t i = 0; i < places_.size(); ++i) {
      cells_[i] = places_[i] < row.size() ? row[places_[i]] : std::string_view();
    }
    ends_in_total_ = is_total_label(row[0]) && !std::exchange(has_total_label_, true) && rows_ > 0;
    last_line_ = table_.line();
    if (++rows_ <= kOpeningRows) note_opening_row(row);
    return true;
  }

  // A row of bare separators is a sample of empty bags. But where every sample has something that
  // it lacks, such as a time, it is a spreadsheet's blank line.
  std::int64_t empty_samples_above() {
    if (table_.empty_rows_above() == 0 || always_filled_.empty()) return table_.empty_rows_above();
    if (!std::exchange(has_skipped_, true)) {
      warn_(fmt::format("{}: rows of bare separators are skipped, the first above line {}",
                        table_.path(), table_.line()));
    }
    return 0;
  }

  // Once all is read. The line of a first sample that reads like column names or units.
  std::optional<std::int64_t> doubtful_line() const {
    // Below a header it is rare, so it takes more evidence.
    constexpr std::int64_t kLeastRowsBelowHeader = 10;
    if (!header_.empty() && rows_ < kLeastRowsBelowHeader) return std::nullopt;
    const std::vector<std::string_view> cells(opening_.begin(), opening_.end());
    if (!looks_like_header(cells, places_.size() + 1)) return std::nullopt;
    return first_line_;
  }

  const TextTable& table() const { return table_; }
  std::span<const std::string_view> cells() const { return cells_; }

 private:
  bool is_header(const std::vector<std::string_view>& row) const {
    const std::size_t width = std::min(row.size(), header_.size());
    return width > 0 && std::equal(row.begin(), row.begin() + width, header_.begin());
  }

  void note_opening_row(const std::vector<std::string_view>& row) {
    constexpr std::size_t kKeptBytes = 64;
    if (rows_ == 1) first_line_ = table_.line();
    for (const std::string_view cell : cells_) opening_.emplace_back(cell.substr(0, kKeptBytes));
    // A title stands in the first column, whichever are chosen.
    opening_.emplace_back(row[0].substr(0, header_.empty() ? kKeptBytes : 0));
    std::erase_if(always_filled_,
                  [&](std::size_t place) { return place >= row.size() || row[place].empty(); });
  }

  TextTable table_;
  const Warn& warn_;
  std::vector<std::size_t> places_;
  std::vector<std::string> header_;
  std::vector<std::string_view> cells_;
  std::vector<std::string> opening_;
  std::vector<std::size_t> always_filled_;  // Of the columns that were not chosen.
  std::int64_t rows_ = 0;
  std::int64_t first_line_ = 0;
  std::int64_t last_line_ = 0;
  bool has_total_label_ = false;
  bool ends_in_total_ = false;
  bool has_skipped_ = false;
};

void read_in_file_order(const LogOptions& options, const std::vector<Column>& columns,
                        const Warn& warn, const TakeSample& take) {
  const ExpectedTable expected = expected_table(options, columns);
  const std::vector<std::string_view> empty_cells(columns.size());
  for (std::size_t number = 0; number < options.files.size(); ++number) {
    SampleFile file(options.files[number], expected, columns, warn);
    while (file.next()) {
      const SamplePlace place = {number, file.table().line()};
      // Without a key, an empty row has no place in a sorted log.
      const std::int64_t empty_samples = options.order_by.empty() ? file.empty_samples_above() : 0;
      for (std::int64_t i = 0; i < empty_samples; ++i) take(place, empty_cells);
      take(place, file.cells());
    }
    const std::optional<std::int64_t> line = file.doubtful_line();
    if (!line || options.header == false) continue;
    warn(fmt::format("{}: line {} looks like a header but is read as data; {}",
                     options.files[number], *line,
                     expected.has_header ? "remove it if it is one" : "--header skips it"));
  }
}

[[noreturn]] void refuse_without_columns(const LogOptions& options) {
  TextTable file(options.files.at(0), {.has_header = true, .encoding = options.encoding});
  if (!file.next()) refuse("{} is empty", file.path());
  refuse(
      "--requests needs --columns, to say by name or number which columns hold ids; {} starts with "
      "{}",
      file.path(), listed(file.cells()));
}

}  // namespace

std::unique_ptr<SampleStore> open_text_store(const LogOptions& options, const Warn& warn) {
  check_encoding(options.encoding);
  if (options.columns.empty()) refuse_without_columns(options);
  return store_columns(options, warn,
                       [&](const std::vector<Column>& columns, const TakeSample& take) {
                         read_in_file_order(options, columns, warn, take);
                       });
}

}  // namespace embcache::bench
