#include "bench/workload/text/id_mapper.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"
#include "base/text.h"

namespace embcache::bench {
namespace {

std::string_view take_digits(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; });
  const std::string_view digits(text.begin(), end);
  text.remove_prefix(digits.size());
  return digits;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// The usual id, which needs no further look.
bool is_alphanumeric(std::string_view id) {
  return std::ranges::all_of(id, [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
  });
}

// "12" for a whole number that was saved as a float: 12.0 or 1.2E+01. Empty for any other text.
// Throws UsageError where digits may be lost, as in 1.23E+15.
std::optional<std::string> whole_number_in(std::string_view id) {
  std::string_view rest = id;
  const bool is_negative = take_prefix(rest, "-");
  const std::string_view whole = take_digits(rest);
  if (whole.empty() || rest.empty()) return std::nullopt;
  const bool has_point = take_prefix(rest, ".");
  const std::string_view fraction = has_point || take_prefix(rest, ",") ? take_digits(rest) : "";
  // R writes 100000 as 1e+05, but only where that is exact.
  const bool is_from_r = fraction.empty() && rest.starts_with("e+");
  std::optional<std::uint8_t> exponent;
  // Without the plus sign it would be a hex id, such as 12e4.
  if (take_prefix(rest, "E+") || take_prefix(rest, "e+")) {
    exponent = parse_number<std::uint8_t>(rest);
    if (!exponent) return std::nullopt;
  } else if (!rest.empty() || !has_point || fraction.empty() || fraction.size() == 3) {
    return std::nullopt;  // 1.000 may be a thousand.
  }

  std::string digits = std::string(whole).append(fraction);
  const std::size_t length = whole.size() + exponent.value_or(0);
  if (digits.find_first_not_of('0', length) != std::string::npos) return std::nullopt;
  if (length > 1 && digits[0] == '0') return std::nullopt;
  const bool lacks_digits = digits.size() < length && !is_from_r;
  digits.resize(length, '0');
  constexpr std::uint64_t kExactInDouble = std::uint64_t{1} << 53;
  if (lacks_digits || parse_number<std::uint64_t>(digits).value_or(UINT64_MAX) >= kExactInDouble) {
    refuse(
        "{} looks like an id that a spreadsheet or a float has rounded, which merges ids; export "
        "the column again, as text",
        in_quotes(id));
  }
  return is_negative ? "-" + digits : digits;
}

// Throws UsageError for text that, taken as one id, would give believable counters for the wrong
// workload.
void refuse_unless_one_id(std::string_view id) {
  if (is_alphanumeric(id)) return;
  if (id == "...") refuse("the list is cut short by '...'; write it out in full");
  // The bytes at the end make up the two no-break spaces.
  if (id.find_first_of(",;|\xA0\xAF") != std::string_view::npos &&
      id.find_first_not_of("0123456789-,;|(){}\xC2\xA0\xE2\x80\xAF") == std::string_view::npos) {
    refuse(
        "{} looks like several ids; separate the ids of a bag by spaces, and write each without "
        "thousands separators",
        in_quotes(id));
  }
}

// Whether it may be a placeholder or part of a list.
bool is_doubtful_id(std::string_view id) {
  constexpr std::array kPlaceholders = {"-",  "-1",  "nan", "inf",  "null", "none",
                                        "na", "n/a", "\\n", "<na>", "#n/a"};
  constexpr std::string_view kFullWidthDigit = "\xEF\xBC";
  if (id.size() <= 4 && std::ranges::count(kPlaceholders, lower_case(id)) > 0) return true;
  if (is_alphanumeric(id)) return false;
  const bool is_formula_error = id.starts_with('#') && id.find_first_of("!?") == id.size() - 1;
  return is_formula_error || id.starts_with("###") || id.starts_with(kFullWidthDigit) ||
         id.find_first_of(",;|[]{}()`\x1A") != std::string_view::npos;
}

}  // namespace

std::uint32_t IdMapper::new_dense_row(std::string_view id, const IdTable::Key& key) {
  const std::optional<std::string> whole = whole_number_in(id);
  if (!whole) return next_dense_row(id, key);
  // pandas writes 12.0 in the files that have an empty cell, and 12 in the others.
  const IdTable::Key whole_key(*whole);
  const std::optional<std::uint32_t> row = dense_rows_.find(whole_key);
  return remember(key, row ? *row : next_dense_row(*whole, whole_key));
}

std::uint32_t IdMapper::next_dense_row(std::string_view id, const IdTable::Key& key) {
  refuse_unless_one_id(id);
  if (table_rows_ && rows_seen_ >= *table_rows_) {
    refuse("{} is distinct id number {}, but --table-rows gives {}", in_quotes(id), rows_seen_ + 1,
           *table_rows_);
  }
  if (!has_doubted_ && is_doubtful_id(id)) {
    has_doubted_ = true;
    shared_->doubt(
        fmt::format("--id-map dense makes {} a row like any other; a missing id is an empty cell",
                    in_quotes(id)));
  }
  return remember(key, static_cast<std::uint32_t>(rows_seen_++));
}

std::uint32_t IdMapper::remember(const IdTable::Key& key, std::uint32_t row) {
  shared_->budget.spend(dense_rows_.bytes_to_insert(key), "the list of distinct ids");
  dense_rows_.insert(key, row);
  return row;
}

std::int64_t IdMapper::numbered_row_of(std::string_view id) {
  std::optional<std::uint64_t> number = parse_number<std::uint64_t>(id);
  if (!number) {
    const std::string whole = whole_number_in(id).value_or(std::string(id));
    if (const auto negative = parse_number<std::int64_t>(whole); negative && *negative < 0) {
      // Half of all signed hashes are negative, so for mod only -1 is the mark of a pruned index.
      if (shared_->map == IdMap::kRaw || *negative == -1) return -1;
      return (*negative % *table_rows_ + *table_rows_) % *table_rows_;
    }
    number = parse_number<std::uint64_t>(whole);
  }
  if (!number) {
    refuse("{} is not a whole number of 64 bits; --id-map dense takes any text", in_quotes(id));
  }
  constexpr std::uint64_t kMaxRows = std::uint64_t{1} << 62;
  const std::uint64_t rows = table_rows_ ? *table_rows_ : kMaxRows;
  if (shared_->map == IdMap::kMod) return static_cast<std::int64_t>(*number % rows);
  if (*number >= rows) {
    refuse("index {} is past the table's {} rows; raise --table-rows, or use --id-map mod or dense",
           *number, rows);
  }
  const auto row = static_cast<std::int64_t>(*number);
  rows_seen_ = std::max(rows_seen_, row + 1);
  return row;
}

}  // namespace embcache::bench
