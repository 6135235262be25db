// Where each table's rows lie among all keys, rows and columns, and which set a key falls in.
#pragma once

#include <embcache/tables.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "embcache/detail/arithmetic.h"
#include "embcache/detail/row_format.h"

namespace embcache::detail {

struct TableView {
  std::byte* weights;
  std::int64_t rows;
  std::int64_t first_key;
  std::int64_t first_row;     // When all tables' rows are numbered through.
  std::int64_t first_column;  // In a pooled sample.
  std::int32_t dim;
  std::int32_t row_bytes;
  bool is_cached;

  EMBCACHE_HOST_DEVICE bool holds(std::int64_t index) const {
    return static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(rows);
  }
  EMBCACHE_HOST_DEVICE std::byte* row(std::int64_t index) const {
    return weights + index * row_bytes;
  }
};

struct TablesView {
  const TableView* tables;
  std::int64_t total_keys;  // The rows of the cached tables.
  std::int64_t total_rows;
  std::int64_t total_dim;
  int count;
  std::int32_t max_dim;
  std::int32_t min_cached_dim;
  std::int32_t max_cached_dim;
  std::int32_t max_row_bytes;
  RowFormat format;
  bool rows_are_whole_chunks;
  bool rows_are_whole_quads;  // Every width is a multiple of 4.

  // A search of the tables' first keys stands in for FBGEMM's 4 bytes of HBM per table row.
  EMBCACHE_HOST_DEVICE int table_of(std::int64_t key) const {
    return range_holding(key, count, [this](int table) { return tables[table].first_key; });
  }
};

EMBCACHE_HOST_DEVICE std::uint32_t set_of(std::int64_t key, const Divisor& sets) {
  return static_cast<std::uint32_t>(sets.divide(mix(static_cast<std::uint64_t>(key))).remainder);
}

// Everything about a set of tables that is known before they are allocated.
struct TablesLayout {
  explicit TablesLayout(const TablesOptions& options);

  std::vector<TableView> tables;
  TablesView view{};
  TablesMemory memory;
};

}  // namespace embcache::detail
