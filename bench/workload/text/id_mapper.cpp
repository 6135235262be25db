#include "bench/workload/text/id_mapper.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "bench/workload/text/id_spelling.h"

namespace embcache::bench {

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
